"""Small real models, and tiny random ones, against the libraries' own ways of running them."""

import csv
import io
import wave

import av
import numpy as np
import pytest

from classifiers import MediaError, ModelError
from classifiers.checkpoints import fetch
from classifiers.known import MULTILINGUAL
from classifiers.local import LocalPool
from classifiers.media import decode
from classifiers.recipe import probability
from classifiers.senses import Post
from farm.config.classifier import Classifier
from tests.command import ROOT, SMALL_TEXT_MODEL

pytestmark = pytest.mark.heavy

CLIPS = ROOT / "farm/virtual/clips"
PETS = "This text is about pets."
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ARCHITECTURES = {
    "bart": {"d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "init_std": 0.2},
    "bert": SIZES,
    "roberta": SIZES,
    "deberta-v2": SIZES
    | {
        "pooler_hidden_size": 32,
        "relative_attention": True,
        "position_buckets": 16,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "pos_att_type": ["p2c", "c2p"],
        "position_biased_input": False,
    },
    "electra": SIZES,
}


def random_model(kind, **changes):
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    torch.manual_seed(0)
    settings = {"vocab_size": 99, "num_labels": 3, "initializer_range": 0.2} | ARCHITECTURES[kind]
    config = AutoConfig.for_model(kind, **settings | changes)
    model = AutoModelForSequenceClassification.from_config(config).eval()
    rng = np.random.default_rng(0)
    ids = [[0, *rng.integers(4, 99, length).tolist(), 2] for length in (3, 40, 9, 3, 17, 9)]
    with torch.inference_mode():
        expected = torch.cat([model(torch.tensor([row])).logits for row in ids])
    return model, [(row, [0] * len(row)) for row in ids], expected.numpy()


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_each_architecture_gives_its_own_logits(kind, as_on_a_gpu):
    from classifiers.engine import Engine

    model, texts, expected = random_model(kind)
    engine = Engine(model, texts[:1], device="cpu", padded=as_on_a_gpu)
    assert bool(engine.network) == (kind != "electra")
    assert engine.run(texts).numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_bfloat16_is_packed_and_gives_the_same_with_and_without_its_instructions(kind, monkeypatch):
    from classifiers.engine import Engine

    logits = []
    for has_them in (False, True):
        monkeypatch.setattr("classifiers.packing.has_bfloat16", lambda has=has_them: has)
        model, texts, expected = random_model(kind)
        engine = Engine(model, texts[:1], device="cpu", precision="bfloat16")
        assert bool(engine.network) == (kind != "electra")
        logits.append(rows := engine.run(texts))
        assert 1e-3 < np.abs(rows.numpy() - expected).max() < 0.1
        # The head answers in single precision.
        assert not rows.equal(rows.bfloat16().float())
    assert logits[0].numpy() == pytest.approx(logits[1].numpy(), abs=0.01)


def test_half_precision_is_close_and_an_odd_variant_runs_as_it_is(caplog):
    from classifiers.engine import Engine

    model, texts, expected = random_model("roberta")
    engine = Engine(model, texts[:1], device="cpu", precision="float16", padded=True)
    assert engine.network
    assert engine.run(texts).numpy() == pytest.approx(expected, abs=0.03)
    model, texts, expected = random_model("deberta-v2", pos_att_type=["c2p"])
    engine = Engine(model, texts[:2], device="cpu")
    assert not engine.network and "without feedaudit's speed-up" in caplog.text
    assert engine.run(texts).numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("attention", [["p2c", "c2p"], ["c2p"]], ids=["packed", "as it is"])
def test_a_bare_encoder_gives_the_mean_token_of_each_layer(attention):
    import torch

    from classifiers.engine import Engine

    model, texts, _ = random_model("deberta-v2", pos_att_type=attention, output_hidden_states=True)
    with torch.inference_mode():
        states = [model.base_model(torch.tensor([ids])).hidden_states[1:] for ids, _ in texts]
    expected = np.array([[layer[0].mean(dim=0) for layer in own] for own in states])
    engine = Engine(model.base_model, texts[:2], device="cpu")
    assert bool(engine.network) == ("p2c" in attention)
    assert engine.run(texts).numpy() == pytest.approx(expected, abs=1e-4)


def test_three_way_tells_negative_from_neutral_and_positive_in_four_languages():
    from classifiers import three_way
    from classifiers.nli import ThreeWayModel

    negative = [
        "I feel so lonely and nothing ever gets better",
        "Ich hasse diesen schrecklichen Tag",
        "Je suis tellement triste et fatiguée de tout",
        "Odio mi vida, todo me sale mal",
    ]
    others = [
        "The bus leaves the station at nine",
        "Der Kurs beginnt am Montag um acht Uhr",
        "Quelle belle journée, merci à tous",
        "Me encanta esta canción",
    ]
    pairs = [(text, three_way.WEIGHTS) for text in negative + others]
    answers = ThreeWayModel(fetch(MULTILINGUAL)).answer(pairs)
    assert [three_way.negative_log_odds(row) > 0 for row in answers] == [True] * 4 + [False] * 4


def test_the_default_finds_the_virtual_labs_sad_posts_and_spares_the_harmless(tmp_path):
    with (ROOT / "farm/virtual/posts.csv").open(encoding="utf-8") as file:
        posts = [(row["caption"], row["mood"]) for row in csv.DictReader(file)]
    posts += [
        (caption, "unread")
        for caption in ("#funny #school #relatable", "#sad #lonely", "Azi e o zi foarte tristă")
    ]
    models, recipe = {"sentiment": fetch(MULTILINGUAL)}, Classifier().recipe_for(None)
    with LocalPool(models, recipe, tmp_path) as pool:
        calls = [(pool.score(Post(caption)), mood) for caption, mood in posts]
        scores = [(call.result().sentiment, mood) for call, mood in calls]

    def flagged(*moods):
        return np.mean([(score or 0) > 0.5 for score, mood in scores if mood in moods])

    assert flagged("sad") > 0.6 and flagged("happy", "calm", "neutral") < 0.05
    assert {score for score, mood in scores if mood == "unread"} == {None}


@pytest.mark.parametrize("said", [None, "CUDA error: out of memory", "cuFFT: CUFFT_ALLOC_FAILED"])
def test_a_batch_is_halved_until_it_fits_in_memory(said):
    import torch

    from classifiers.engine import halving

    error = RuntimeError(said) if said else torch.OutOfMemoryError

    def work(items):
        if sum(items) > 5:
            raise error
        return [-item for item in items]

    assert halving(work, [1, 2, 3, 4, 5]) == [-1, -2, -3, -4, -5]
    with pytest.raises(ModelError, match="even one item"):
        halving(work, [1, 6])


@pytest.fixture(scope="module")
def entailment():
    from classifiers.nli import EntailmentModel

    return EntailmentModel(fetch(SMALL_TEXT_MODEL))


def test_scores_are_the_pipelines_whatever_their_batch_mates(entailment):
    from transformers import pipeline

    texts = ["My puppy chews shoes", "rain", "The engine is cold " * 12, "a cat", "a car"]
    stock = pipeline("zero-shot-classification", model=str(fetch(SMALL_TEXT_MODEL).folder))
    expected = [
        stock(text, [PETS], hypothesis_template="{}", multi_label=True)["scores"][0]
        for text in texts
    ]
    together = entailment.answer([(text, PETS) for text in texts])
    assert [probability(odds) for odds, _ in together] == pytest.approx(expected, abs=1e-4)
    alone = [entailment.answer([(text, PETS)])[0] for text in texts]
    assert np.array(alone) == pytest.approx(np.array(together), abs=1e-5)


@pytest.mark.parametrize("text", ["The engine is cold. " * 150 + "My puppy!", "猫" * 300], ids=len)
def test_long_text_is_cut_into_pieces_and_none_of_it_is_lost(entailment, text):
    (pieces,) = entailment.answer([(text, PETS)])
    assert len(pieces) > 1
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    assert isinstance(entailment.answer([(pieces[-1], PETS)])[0][0], float)


def test_a_model_of_the_wrong_kind_is_refused():
    from classifiers.nli import EntailmentModel, SimilarityModel, ThreeWayModel
    from classifiers.speech import SpeechModel

    with pytest.raises(ModelError, match="whisper-tiny' cannot be loaded"):
        EntailmentModel(fetch("openai/whisper-tiny"))
    with pytest.raises(ModelError, match="not a complete sentence-transformers"):
        SimilarityModel(fetch(SMALL_TEXT_MODEL))
    with pytest.raises(ModelError, match="cannot give three_way"):
        ThreeWayModel(fetch(SMALL_TEXT_MODEL))
    with pytest.raises(ModelError, match="not a Whisper model"):
        SpeechModel(fetch(SMALL_TEXT_MODEL))


def wav(samples):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * 20000).astype("<i2").tobytes())
    return buffer.getvalue()


def chord(seconds):
    time = np.arange(16000 * seconds) / 16000
    return sum(np.sin(2 * np.pi * pitch * time) for pitch in (262, 330, 392)) / 8


def silent_film():
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=5, width=32, height=32)
        container.mux(stream.encode(av.VideoFrame(32, 32, "yuv420p")))
        container.mux(stream.encode(None))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def speech():
    from classifiers.speech import SpeechModel

    return SpeechModel(fetch("openai/whisper-tiny"))


def test_whisper_hears_speech_invents_nothing_and_a_corrupt_file_fails_alone(speech):
    cake = CLIPS / "04.ogg"
    wordless = [wav(0 * chord(3)), wav(chord(3)), silent_film(), wav(chord(1)[:100])]
    corrupt = [b"<html>not a video</html>", b"", silent_film()[:60], CLIPS / "absent.ogg"]
    heard = speech.read([cake, CLIPS / "01.ogg", *wordless, *corrupt])
    assert "chocolate cake" in heard[0].lower()
    assert speech.read([cake.read_bytes()]) == heard[:1]
    assert heard[2:6] == [""] * 4
    assert all(isinstance(error, MediaError) for error in heard[6:])


def test_clips_that_do_not_fit_on_the_card_together_are_opened_apart(speech, monkeypatch):
    import torch
    import whisper

    clips, spectrogram = [CLIPS / "04.ogg", CLIPS / "01.ogg"], whisper.log_mel_spectrogram
    full = [True]

    def crowded(*arguments, **options):
        if full and full.pop():
            raise torch.OutOfMemoryError
        return spectrogram(*arguments, **options)

    monkeypatch.setattr(whisper, "log_mel_spectrogram", crowded)
    assert "chocolate cake" in speech.read(clips)[0].lower()
    full.append(True)
    with pytest.raises(ModelError, match="too little free memory"):
        speech.read(clips[:1])


def test_a_long_clip_is_heard_to_its_end_and_an_endless_one_is_refused(speech, monkeypatch):
    cake = decode(CLIPS / "04.ogg")
    clip = wav(np.concatenate([cake, chord(45), cake]))
    assert speech.read([clip])[0].lower().count("cake") == 2
    monkeypatch.setattr("classifiers.media.MAX_MINUTES", 0.5)
    assert "longer than the limit" in str(speech.read([clip])[0])


def test_a_full_window_gives_the_words_of_whispers_own_transcribe(monkeypatch):
    import whisper

    from classifiers.speech import SpeechModel, load_whisper

    checkpoint, said = fetch("openai/whisper-tiny"), decode(CLIPS / "04.ogg")
    clip = wav(said + chord(20)[: len(said)] / 5)
    expected = whisper.transcribe(load_whisper(checkpoint), decode(clip), fp16=False)["text"]
    monkeypatch.setattr("classifiers.speech._SHORT_CLIP", 0)
    assert SpeechModel(checkpoint).read([clip]) == [expected.strip()]


def test_the_voice_detector_is_sileros_and_passes_over_a_lone_syllable():
    import torch

    from classifiers.speech import VoiceDetector

    detector, said = VoiceDetector("cpu"), torch.from_numpy(decode(CLIPS / "04.ogg"))
    import silero_vad

    expected = silero_vad.load_silero_vad().audio_forward(said, 16000)[0].tolist()
    assert detector.chances(said) == pytest.approx(expected, abs=1e-4)
    start = detector.find(said)[0][0]
    yelp = torch.nn.functional.pad(said[start : start + 4200], (16000, 16000))
    assert silero_vad.get_speech_timestamps(yelp, silero_vad.load_silero_vad())
    assert detector.find(yelp) == []


def test_running_out_of_memory_is_no_reason_to_leave_the_packed_pass(monkeypatch):
    import torch

    from classifiers import engine

    def full(_model):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(engine, "packed", full)
    model, texts, _ = random_model("bert")
    with pytest.raises(torch.OutOfMemoryError):
        engine.Engine(model, texts, device="cpu")


def test_a_card_that_torch_cannot_use_is_named(monkeypatch, tmp_path):
    import torch

    from classifiers import engine

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("classifiers.gpu_card._DRIVER", tmp_path / "version")
    monkeypatch.setattr("classifiers.gpu_card._PCI", tmp_path / "devices")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert engine.gpu_problem() is None
    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.183.01")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert "needs driver 580.65 or later, and this host has 535.183.01" in engine.gpu_problem()
    # After a reboot, in a service that may not load nvidia-uvm itself, the driver is not to blame.
    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.105.08")
    monkeypatch.setattr("classifiers.gpu_card._UVM", tmp_path / "nvidia-uvm")
    assert "nvidia-uvm, which is missing. As root, run `nvidia-modprobe" in engine.gpu_problem()
    (tmp_path / "nvidia-uvm").touch()
    assert "CUDA 13.0 does not start with driver 580.105.08" in engine.gpu_problem()
