"""Whether a stored dump shows an erased creator. It also holds the posts before and after."""

import re
from functools import lru_cache
from pathlib import Path

from lxml import etree

from farm.config.profile import Profile
from farm.device.phones.hierarchy import plain
from farm.exchange.erasing.creator import Creators

_WORDS = etree.XPath("//@text[. != ''] | //@content-desc[. != ''] | //@hint[. != '']")
_CUT_SHORT = re.compile(r" ?(?:…|\.\.\.).{0,12}$")
_SHORTEST_CAPTION = 20


class DumpReader:
    """A name that is also the app's own word, such as Home, counts only in a name's place."""

    def __init__(self, creators: Creators, profile: Profile) -> None:
        self._creators, self._profile = creators, profile
        self._names_them = lru_cache(2**16)(self._words_name_them)

    def shows_them(self, dump: Path) -> bool:
        content = dump.read_bytes()
        try:
            root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
        except etree.XMLSyntaxError:
            return self._creators.show_in(content.decode(errors="replace"))
        return any(
            self._names_them(str(words), words.getparent().get("resource-id", ""))
            for words in _WORDS(root)
        )

    def _words_name_them(self, words: str, resource: str) -> bool:
        creators, ids, id = self._creators, self._profile.ids, resource.rpartition("/")[2]
        names = [words] if id == ids.author or id in ids.live else []
        for labels in self._profile.languages.values():
            if avatar := labels.avatar.fullmatch(plain(words)):
                names += avatar.groups()[:1]
            sound = labels.sound.fullmatch(plain(words))
            if sound and creators.named_in(sound[sound.lastindex or 0], sound=True):
                return True
        caption = _CUT_SHORT.sub("", words)
        return (
            any(map(creators.has_name, filter(None, names)))
            or creators.named_in(words, posted=id == ids.caption)
            or (len(caption) >= _SHORTEST_CAPTION and caption in creators.replaced)
        )
