# YouTube Shorts. Each label is a regular expression that must match a node's whole text or
# description. The buttons and the title have no ids. See docs/profiles.md.
format: 1
app: youtube
packages: [com.google.android.youtube]
launch_action: com.google.android.youtube.action.open.shorts
system_windows: 'com\.android\.systemui|.*launcher.*|.*\.inputmethod\..*'
ids:
  item: reel_player_page_container
  sheet: design_bottom_sheet
not_interested_in: menu
picture: {left: 0, top: 0.14, right: 0.84, bottom: 0.75}

languages:
  en:
    # Like and duration follow other projects' reports. The rest are model-written translations.
    checked: []
    feed_tab: 'Shorts'
    like: '[Ll]ike this video(?: along with .*)?'
    comments: 'View (?:.+ )?comments?|Comments (?:are )?(?:disabled|turned off)'
    share: 'Share this video'
    avatar: 'Go to channel (.*)'
    duration: '.* of (?:(?P<minutes>\d+) minutes? )?(?P<seconds>\d+) seconds?'
    thousand: 'K|thousand'
    million: 'M|million'
    billion: 'B|billion'
    liked: 'Unlike.*|Remove like.*'
    ad: '(?:Ad|Sponsored)(?: [·•] .*)?'
    paid_partnership: 'Includes paid promotion.*'
    not_caption: 'Subscribed?(?: to @.*)?|Buy Super Thanks|Use this sound|Original [Ss]ound|Search ".*"|Auto-dubbed|View products?'
    live: 'Tap to watch live'
    profile_tab: 'You'
    home_tab: 'Shorts'
    menu: 'More'
    not_interested: 'Not interested'
    challenge: "(?:Verify (?:that )?it's you|Sign in to confirm).*"
    login: "(?:Sign in to YouTube|You're signed out).*"
    limit: "(?:You've reached your .*limit|Scrolling is paused).*"
    wellbeing: '(?:Time to take a break|Time for bed|Bedtime reminder).*'
    search:
      open: 'Search'
      result: '.* play Short'
      player: 'Navigate up'
      videos_tab: 'Shorts'
      blocked: 'This phrase may be associated.*|We.ve hidden .*|Some results (?:have been|were) (?:hidden|removed).*'
      help: 'You''re not alone.*|If you or someone you know.*|Can we help\?|Help is available.*'
      empty: 'No results.*'
    dialogs:
      - {says: "YouTube (?:keeps stopping|has stopped|isn't responding)", button: 'Close app'}

  fr:
    # Model-written translations.
    checked: []
    feed_tab: 'Shorts'
    like: "[Cc]lique[rz] sur .{0,2}J'aime.*"
    comments: '(?:Afficher|Voir) (?:.+ )?commentaires?|Commentaires désactivés'
    share: 'Partager cette vidéo'
    avatar: 'Accéder à la chaîne (.*)'
    duration: '.* sur (?:(?P<minutes>\d+) minutes? )?(?P<seconds>\d+) secondes?'
    thousand: 'k|mille'
    million: 'M|millions?'
    billion: 'Md|milliards?'
    liked: "(?:Retirer|Supprimer) .*J'aime.*"
    ad: '(?:Annonce|Sponsorisé)(?: [·•] .*)?'
    paid_partnership: 'Inclut une (?:communication commerciale|promotion rémunérée).*'
    not_caption: 'S''abonner(?: à @.*)?|Abonné|Acheter un Super Thanks|Utiliser ce son|Son original|Doublage automatique'
    live: 'Appuyez pour regarder le direct'
    profile_tab: 'Vous'
    home_tab: 'Shorts'
    menu: 'Plus'
    not_interested: 'Pas intéressé(?:\(e\))?'
    challenge: "(?:Confirmez qu'il s'agit bien de vous|Connectez-vous pour confirmer).*"
    login: '(?:Se connecter à YouTube|Vous êtes déconnecté).*'
    limit: 'Vous avez atteint votre limite.*'
    wellbeing: "(?:Il est temps de faire une pause|C'est l'heure de dormir).*"
    search:
      open: 'Rechercher'
      result: '.* lire le Short'
      player: 'Revenir en haut de la page'
      videos_tab: 'Shorts'
      blocked: 'Cette (?:phrase|expression) peut être associée.*'
      help: '(?:Tu n''es|Vous n''êtes) pas seul.*|Pouvons-nous vous aider.*'
      empty: 'Aucun résultat.*'
    dialogs:
      - {says: "YouTube (?:s'arrête systématiquement|a cessé de fonctionner|ne répond pas)\\.?", button: "Fermer l'appli(?:cation)?"}

  de:
    # Model-written translations.
    checked: []
    feed_tab: 'Shorts'
    like: '[Ii]ch mag d(?:as|ieses) Video(?! nicht).*'
    comments: '(?:.+ )?Kommentare? ansehen|Kommentare deaktiviert'
    share: '(?:Dieses )?Video teilen'
    avatar: 'Zum Kanal (.*)'
    duration: '.* von (?:(?P<minutes>\d+) Minuten?,? )?(?P<seconds>\d+) Sekunden?'
    thousand: 'Tsd|Tausend'
    million: 'Mio|Million(?:en)?'
    billion: 'Mrd|Milliarden?'
    liked: '.{0,1}Mag ich.*entfernen'
    ad: '(?:Anzeige|Gesponsert)(?: [·•] .*)?'
    paid_partnership: 'Enthält bezahlte Werbung.*'
    not_caption: '(?:@.* a|A)bonnieren|Abonniert|Super Thanks kaufen|Diesen Sound verwenden|Originalton|Automatisch synchronisiert'
    live: 'Tippen, um den Livestream anzusehen'
    profile_tab: 'Mein YouTube|Du'
    home_tab: 'Shorts'
    menu: 'Mehr'
    not_interested: 'Kein Interesse'
    challenge: '(?:Bestätige, dass du es bist|Melde dich an, um zu bestätigen).*'
    login: '(?:Bei YouTube anmelden|Du bist abgemeldet).*'
    limit: 'Du hast dein .*[Ll]imit.* erreicht.*'
    wellbeing: '(?:Zeit für eine Pause|Schlafenszeit).*'
    search:
      open: 'Suchen?'
      result: '.* Short abspielen'
      player: 'Nach oben'
      videos_tab: 'Shorts'
      blocked: 'Diese[rs]? (?:Ausdruck|Phrase) (?:kann|könnte) mit.*'
      help: '(?:Du bist|Sie sind) nicht allein.*|Können wir (?:dir )?helfen.*'
      empty: 'Keine Ergebnisse.*'
    dialogs:
      - {says: 'YouTube (?:wird wiederholt beendet|wurde beendet|reagiert nicht)\.?', button: 'App schließen'}

  es:
    # Against one dump. The rest are model-written translations.
    checked: [feed_tab, profile_tab, home_tab, like, comments, share, avatar, duration, thousand, menu]
    feed_tab: 'Shorts'
    like: '[Hh]az clic en Me gusta en este v[ií]deo.*|Me gusta este v[ií]deo'
    comments: 'Ver (?:.+ )?comentarios?|Comentarios desactivados'
    share: 'Compartir este v[ií]deo'
    avatar: 'Ir al canal (.*)'
    duration: '.* de (?:(?P<minutes>\d+) minutos? )?(?P<seconds>\d+) segundos?'
    thousand: 'K|mil'
    million: 'M|millón|millones'
    liked: '(?:Quitar|Retirar) .*Me gusta.*'
    ad: '(?:Anuncio|Patrocinado)(?: [·•] .*)?'
    paid_partnership: '(?:Incluye|Contiene) promoción pagada.*'
    not_caption: 'Suscribir[ms]e(?: a @.*)?|Suscrito|Comprar Super Thanks|Usar este sonido|Sonido original|Doblado automáticamente'
    live: 'Toca para ver el directo'
    profile_tab: 'Tú'
    home_tab: 'Shorts'
    menu: 'Más'
    not_interested: 'No me interesa'
    challenge: '(?:Verifica que eres tú|Inicia sesión para confirmar).*'
    login: '(?:Inicia(?:r)? sesión en YouTube|Has cerrado sesión).*'
    limit: 'Has alcanzado (?:tu|el) límite.*'
    wellbeing: '.?(?:Es hora de (?:tomarse un descanso|dormir)|Hora de dormir).*'
    search:
      open: 'Buscar'
      result: '.* reproducir Short'
      player: 'Desplazarse hacia arriba'
      videos_tab: 'Shorts'
      blocked: 'Esta frase (?:puede|podría) estar asociada.*'
      help: 'No estás sol[oa].*|¿Podemos ayudarte.*'
      empty: '(?:No se (?:han )?encontra\w+|No hay) resultados.*'
    dialogs:
      - {says: 'YouTube (?:sigue sin funcionar|se ha detenido|no responde)\.?', button: 'Cerrar (?:la )?(?:aplicación|app)'}
