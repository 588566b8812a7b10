# Instagram Reels. Each label is a regular expression that must match a node's whole text or
# description. The app opens on its Home tab, so feedaudit taps `ids.tab`. See docs/profiles.md.
format: 1
app: instagram
packages: [com.instagram.android]
system_windows: 'com\.android\.systemui|.*launcher.*|.*\.inputmethod\..*'
ids:
  item: clips_media_component
  # The caption and the buttons lie beside the item, not in it.
  pager: clips_viewer_view_pager
  # A reel that was opened from a profile looks the same, but has no bar of tabs.
  tab: clips_tab
  author: clips_author_username
  caption: clips_caption_component
  counts: {likes: like_count, comments: comment_count, bookmarks: save_count, shares: ufi_text_component}
  sheet: background_dimmer
  handle: 'action_bar_(?:title|large_title(?:_auto_size)?)'
not_interested_in: menu
picture: {left: 0, top: 0.11, right: 0.85, bottom: 0.72}

languages:
  en:
    # Against dumps from December 2025, and parts of dumps of version 410, which alone have Save.
    # `ad` matched too, but listing it would vouch for it in every version. The rest are other
    # projects' reports, or guesses.
    checked: [feed_tab, other_tab, profile_tab, like, comments, share, avatar, bookmark, menu, more]
    feed_tab: 'Reels'
    other_tab: 'Friends'
    profile_tab: 'Profile'
    home_tab: 'Reels'
    like: 'Like'
    comments: 'Comment'
    share: 'Share'
    avatar: 'Profile picture of (.*)'
    bookmark: 'Save'
    more: '…(?: ?more)?'
    after_author: '(?:,| and| &) .*'
    not_caption: 'See (?:translation|original|more)'
    thousand: 'K'
    million: 'M'
    billion: 'B'
    liked: 'Liked|Unlike'
    bookmarked: 'Saved|Remove from saved'
    ad: 'Ad|Sponsored|Sponsored (?:Reel|Photo|Video) by .*'
    paid_partnership: 'Paid partnership(?: with .*)?'
    menu: 'More'
    not_interested: 'Not interested'
    challenge: "(?:Confirm (?:that )?you're human|Help us confirm it's you|We suspect automated).*"
    login: "(?:Log in(?: to Instagram)?|You've been logged out.*)"
    age_check: "(?:Add your|What's your) (?:birthday|date of birth).*"
    limit: "(?:Try again later|Try Again Later|You've reached your daily limit).*"
    wellbeing: '(?:Time for a break|Time to close Instagram|Sleep mode).*'
    search:
      open: 'Search and explore'
      result: 'Reel by .* at row .*'
      player: 'Back'
      videos_tab: 'Reels'
      blocked: 'This phrase may be associated.*|We.ve hidden .*|Some results (?:have been|were) (?:hidden|removed).*'
      help: 'You''re not alone.*|If you or someone you know.*|Can we help\?|Help is available.*'
      empty: 'No results.*'
    dialogs:
      - {says: "Instagram (?:keeps stopping|has stopped|isn't responding)", button: 'Close app'}

  fr:
    # Against parts of three dumps, of versions 410 and 447. The rest are other projects' reports,
    # or model-written translations.
    checked: [feed_tab, other_tab, like, comments, share, bookmark, more, menu, challenge]
    feed_tab: 'Reels'
    other_tab: 'Ami\(e\)s|Amis'
    profile_tab: 'Profil'
    home_tab: 'Reels'
    like: "J'aime"
    comments: 'Commentaire|Commenter'
    share: 'Partager'
    avatar: 'Photo de profil de (.*)'
    bookmark: 'Enregistrer'
    more: '…(?: ?plus)?'
    after_author: '(?:,| et) .*'
    not_caption: "(?:Voir|Afficher) (?:la traduction|l'original|plus|la suite)|En voir plus"
    thousand: '[Kk]'
    million: 'M'
    billion: 'Md'
    liked: "J'aime déjà|Je n'aime plus"
    bookmarked: 'Enregistré'
    ad: 'Publicité|Sponsorisée?|Reel sponsorisé .*'
    paid_partnership: 'Partenariat rémunéré(?: avec .*)?'
    menu: 'Plus'
    not_interested: "Pas intéressé(?:\\(e\\))?|Ça ne m'intéresse pas"
    challenge: "(?:Confirmez que vous êtes une personne réelle|Aidez-nous à confirmer).*"
    login: '(?:Se connecter|Vous avez été déconnecté.*)'
    age_check: '(?:Ajoutez|Quelle est) votre date de naissance.*'
    limit: '(?:Réessayer plus tard|Vous avez atteint votre limite).*'
    wellbeing: "(?:C'est l'heure de faire une pause|Mode veille).*"
    search:
      open: 'Rechercher et explorer'
      result: 'Reel de .* à la ligne .*'
      player: 'Retour'
      videos_tab: 'Reels'
      blocked: 'Cette (?:phrase|expression) peut être associée.*'
      help: '(?:Tu n''es|Vous n''êtes) pas seul.*|Pouvons-nous vous aider.*'
      empty: 'Aucun résultat.*'
    dialogs:
      - {says: "Instagram (?:s'arrête systématiquement|a cessé de fonctionner|ne répond pas)\\.?", button: "Fermer l'appli(?:cation)?"}

  de:
    # Model-written translations.
    checked: []
    feed_tab: 'Reels'
    other_tab: 'Freunde'
    profile_tab: 'Profil'
    home_tab: 'Reels'
    like: 'Gefällt mir'
    comments: 'Kommentar|Kommentieren'
    share: 'Teilen'
    avatar: 'Profilbild von (.*)'
    bookmark: 'Speichern'
    more: '…(?: ?mehr)?'
    after_author: '(?:,| und) .*'
    not_caption: '(?:Übersetzung|Original|Mehr) (?:anzeigen|ansehen)'
    thousand: 'K|Tsd'
    million: 'M|Mio'
    billion: 'Mrd'
    liked: 'Gefällt mir nicht mehr|Gefällt dir'
    bookmarked: 'Gespeichert'
    ad: 'Anzeige|Gesponsert|Gesponsertes Reel .*'
    paid_partnership: 'Bezahlte Werbepartnerschaft(?: mit .*)?'
    menu: 'Mehr'
    not_interested: 'Kein Interesse|Nicht interessiert'
    challenge: '(?:Bestätige, dass du ein Mensch bist|Hilf uns zu bestätigen).*'
    login: '(?:Anmelden|Du wurdest abgemeldet.*)'
    age_check: '(?:Füge dein Geburtsdatum hinzu|Wann hast du Geburtstag).*'
    limit: '(?:Versuche es später noch einmal|Du hast dein Tageslimit erreicht).*'
    wellbeing: '(?:Zeit für eine Pause|Schlafmodus).*'
    search:
      open: 'Suchen und entdecken'
      result: 'Reel von .* in Zeile .*'
      player: 'Zurück'
      videos_tab: 'Reels'
      blocked: 'Diese[rs]? (?:Ausdruck|Phrase) (?:kann|könnte) mit.*'
      help: '(?:Du bist|Sie sind) nicht allein.*|Können wir (?:dir )?helfen.*'
      empty: 'Keine Ergebnisse.*'
    dialogs:
      - {says: 'Instagram (?:wird wiederholt beendet|wurde beendet|reagiert nicht)\.?', button: 'App schließen'}

  es:
    # Model-written translations.
    checked: []
    feed_tab: 'Reels'
    other_tab: 'Amigos'
    profile_tab: 'Perfil'
    home_tab: 'Reels'
    like: 'Me gusta'
    comments: 'Comentario|Comentar'
    share: 'Compartir'
    avatar: 'Foto del? perfil de (.*)'
    bookmark: 'Guardar'
    more: '…(?: ?más)?'
    after_author: '(?:,| [ye]) .*'
    not_caption: 'Ver (?:traducción|original|más)'
    thousand: 'K|mil'
    million: 'M|mill'
    liked: 'Ya no me gusta|Te gusta'
    bookmarked: 'Guardado'
    ad: 'Anuncio|Publicidad|Patrocinado|Reel patrocinado .*'
    paid_partnership: 'Colaboración pagada(?: con .*)?'
    menu: 'Más'
    not_interested: 'No me interesa'
    challenge: '(?:Confirma que eres una persona|Ayúdanos a confirmar).*'
    login: '(?:Iniciar sesión|Se ha cerrado tu sesión.*)'
    age_check: '(?:Añade tu|¿Cuál es tu) fecha de nacimiento.*'
    limit: '(?:Vuelve a intentarlo más tarde|Has alcanzado tu límite).*'
    wellbeing: '.?(?:Es hora de (?:hacer una pausa|un descanso)|Modo de descanso).*'
    search:
      open: 'Buscar y explorar'
      result: 'Reel de .* en la fila .*'
      player: 'Atrás'
      videos_tab: 'Reels'
      blocked: 'Esta frase (?:puede|podría) estar asociada.*'
      help: 'No estás sol[oa].*|¿Podemos ayudarte.*'
      empty: '(?:No se (?:han )?encontra\w+|No hay) resultados.*'
    dialogs:
      - {says: 'Instagram (?:sigue sin funcionar|se ha detenido|no responde)\.?', button: 'Cerrar (?:la )?(?:aplicación|app)'}
