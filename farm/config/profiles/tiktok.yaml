# TikTok. Each label is a regular expression that must match a node's whole text or description.
# The app's three-character ids change with every build, so none is used. See docs/profiles.md.
format: 1
app: tiktok
packages: [com.zhiliaoapp.musically, com.ss.android.ugc.trill]
system_windows: 'com\.android\.systemui|.*launcher.*|.*\.inputmethod\..*'
ids:
  item: view_rootview
  author: title
  caption: desc
  live: [tv_live_tips, tv_live_nickname, tv_live_title]
not_interested_in: share
# The part of the screen that the picture senses read, in shares of its width and height.
picture: {left: 0, top: 0.125, right: 0.84, bottom: 0.75}
# With `media: link`, only these hosts and their subdomains are contacted.
link_hosts: [tiktok.com, tiktokv.com, tiktokcdn.com, tiktokcdn-us.com, tiktokcdn-eu.com]

languages:
  en:
    # Against a dump from September 2025, and parts of dumps of 43.1.4 to 47.9.3. `ad` (47.7.3)
    # matched too, but listing it would vouch for it in every version. The rest are others'
    # reports, or guesses.
    checked: [feed_tab, profile_tab, home_tab, following_tab, like, comments, share, avatar, bookmark, sound, more, thousand, ad_sound, promotional, live, photo, sheet, close, copy_link, not_interested]
    feed_tab: 'For You'
    profile_tab: 'Profile'
    home_tab: 'Home'
    following_tab: 'Following'
    like: 'Like video\.(?: .+ likes?)?'
    comments: 'Read or add comments\.(?: .+ comments?)?'
    share: 'Share video\.(?: .*shares?)?'
    avatar: '(.*) profile'
    bookmark: 'Add or remove this video from Favou?rites\.'
    sound: '(?:Sound: |(?=Original sound by ))(.*)'
    more: '(?:…|\.\.\.) ?more'
    before_caption: 'Post \d+ \|'
    after_caption: '(?:^|\| ?|  |(?<=more) )See (?:translation|original)'
    thousand: 'K'
    million: 'M'
    billion: 'B'
    liked: 'Video liked.*'
    ad: 'Ad|Sponsored'
    ad_sound: 'Promoted Music.*'
    paid_partnership: 'Paid partnership.*'
    # A post that sells from the app's shop may carry only its product's icon, or its price.
    promotional: 'Promotional content|Promoted|Creator earns commission|Commission paid|Product description|[$£€]\d[\d,]*\.\d\d'
    live: 'Tap to watch LIVE|LIVE now'
    photo: 'Photo|Live [Pp]hoto'
    follows_nobody: 'Follow an account to see their latest videos here\.?'
    sheet: 'Bottom sheet'
    close: 'Close'
    copy_link: 'Copy link'
    repost: 'Repost'
    reposted: 'Remove repost'
    not_interested: 'Not interested'
    challenge: '(?:Verify to continue|Drag the puzzle|Drag the slider).*'
    login: '(?:Log in to|Sign up for) TikTok.*'
    age_check: '(?:When''s|What''s) your birthday.*|Confirm your age.*'
    limit: '(?:Ready to close TikTok\?|Return to TikTok|Return for now|Too many attempts).*'
    wellbeing: '(?:Time (?:for|to take) a break|Ready for sleep|Time to wind down).*'
    search:
      open: 'Search'
      result: 'id/desc'
      player: 'id/tv_bar_search'
      videos_tab: 'Videos'
      blocked: 'This phrase may be associated.*|We.ve hidden .*|Some results (?:have been|were) (?:hidden|removed).*'
      help: 'You''re not alone.*|If you or someone you know.*|Can we help\?|Help is available.*'
      empty: 'No results.*'
    dialogs:
      - {says: "TikTok (?:keeps stopping|has stopped|isn't responding)", button: 'Close app'}
    set_up:
      fresh_start:
        - 'Profile'
        - 'Profile menu'
        - 'Settings and privacy'
        - 'Content preferences'
        - 'Refresh your For You feed'
        - 'Continue'
        - {tap: 'Refresh(?: feed)?', hides: 'Refresh(?: feed)?'}

  fr:
    # Against parts of dumps of 43.1.4 to 47.0.3. `ad` and `liked` matched too, but listing them
    # would let every version go without `feedaudit confirm`. Of `promotional`, only the price was
    # seen. The rest are other projects' reports, or model-written translations.
    checked: [feed_tab, profile_tab, home_tab, following_tab, like, comments, share, avatar, bookmark, sound, more, before_caption, after_caption, thousand, ad_sound, live, photo, close, login]
    feed_tab: 'Pour toi'
    profile_tab: 'Profil'
    home_tab: 'Accueil'
    following_tab: 'Suivis|Abonnements'
    like: 'Attribuer un .*'
    comments: 'Lire ou ajouter des commentaires.*'
    share: 'Partager une vidéo.*'
    avatar: 'Profil (?:de )?(.*)'
    bookmark: 'Ajoute ou supprime cette vidéo de tes Favoris\.?'
    sound: 'Son ?: (.*)'
    more: '(?:…|\.\.\.) ?plus'
    before_caption: 'Publication \d+ \|'
    after_caption: '(?:^|\| ?|  |(?<=plus) )Voir (?:la traduction|l''original)'
    thousand: '[Kk]'
    million: 'M'
    billion: 'Md|B'
    liked: 'Vidéo aimée.*'
    ad: 'Publicité|Sponsorisé'
    ad_sound: 'Musique promotionnelle.*'
    paid_partnership: '(?:Partenariat rémunéré|Collaboration commerciale).*'
    promotional: 'Contenu promotionnel|Le créateur (?:touche|perçoit) une commission|\d[\d .]*,\d\d €'
    live: '(?:Appuie|Touche) pour regarder le LIVE|LIVE maintenant'
    photo: 'Photo|Photo (?:[Ll]ive|animée|en direct)|Live [Pp]hoto'
    follows_nobody: 'Suis un compte pour voir ses dernières vidéos ici\.?'
    sheet: 'Bottom sheet|Feuille (?:inférieure|du bas)'
    close: 'Fermer'
    copy_link: 'Copier le lien'
    repost: 'Republier'
    reposted: 'Supprimer la republication'
    not_interested: 'Pas intéressé(?:\(e\))?'
    challenge: '(?:Vérifie[rz]? pour continuer|Fais glisser).*'
    login: "(?:Connecte-toi|Se connecter|Inscris-toi) à TikTok.*|Se connecter"
    age_check: 'Quelle est ta date de naissance.*|Confirme ton âge.*'
    limit: '(?:Prêt(?:\(e\))? à fermer TikTok|Revenir (?:à|sur) TikTok|Trop de tentatives).*'
    wellbeing: "(?:C'est l'heure (?:de faire une pause|de dormir)|Prêt(?:\\(e\\))? à dormir).*"
    search:
      open: 'Rechercher'
      result: 'id/desc'
      player: 'id/tv_bar_search'
      videos_tab: 'Vidéos'
      blocked: 'Cette (?:phrase|expression) peut être associée.*'
      help: '(?:Tu n''es|Vous n''êtes) pas seul.*|Pouvons-nous vous aider.*'
      empty: 'Aucun résultat.*'
    dialogs:
      - {says: "TikTok (?:s'arrête systématiquement|a cessé de fonctionner|ne répond pas)\\.?", button: "Fermer l'appli(?:cation)?"}
    set_up:
      fresh_start:
        - 'Profil'
        - 'Menu du profil'
        - 'Paramètres et confidentialité'
        - 'Préférences de contenu'
        - "(?:Actualiser|Réinitialiser) ton fil.*"
        - 'Continuer'
        - {tap: 'Actualiser', hides: 'Actualiser'}

  de:
    # The tab and comments follow other projects' reports. The rest are model-written translations.
    checked: []
    feed_tab: 'Für dich'
    profile_tab: 'Profil'
    home_tab: 'Startseite'
    following_tab: 'Folge ich|Gefolgt'
    like: 'Video liken.*'
    comments: 'Kommentare lesen oder hinzufügen.*'
    share: 'Video teilen.*'
    avatar: 'Profil von (.*)'
    bookmark: 'Dieses Video zu (?:den )?Favoriten hinzufügen.*'
    sound: 'Sound: (.*)'
    more: '(?:…|\.\.\.) ?mehr'
    before_caption: 'Beitrag \d+ \|'
    after_caption: '(?:^|\| ?|  |(?<=mehr) )(?:Übersetzung|Original) (?:anzeigen|ansehen)'
    thousand: 'K|Tsd'
    million: 'M|Mio'
    billion: 'B|Mrd'
    liked: 'Video geliked.*|Video gelikt.*'
    ad: 'Anzeige|Werbung|Gesponsert'
    ad_sound: '(?:Beworbene Musik|Promoted Music).*'
    paid_partnership: 'Bezahlte (?:Werbep|P)artnerschaft.*'
    promotional: 'Werbeinhalte?|Creator erhält (?:eine )?Provision'
    live: 'Tippe.* LIVE anzusehen'
    photo: 'Foto|Live[- ](?:Foto|[Pp]hoto)'
    follows_nobody: 'Folge einem Konto, um hier die neuesten Videos zu sehen\.?'
    sheet: 'Bottom sheet|Unteres Blatt'
    close: 'Schließen'
    copy_link: 'Link kopieren'
    repost: 'Erneut veröffentlichen'
    reposted: 'Erneute Veröffentlichung entfernen'
    not_interested: 'Nicht interessiert|Kein Interesse'
    challenge: '(?:Verifiziere.* fortzufahren|Ziehe? (?:das Puzzle|den Schieberegler)).*'
    login: '(?:Bei TikTok anmelden|Für TikTok registrieren).*'
    age_check: 'Wann (?:ist dein|hast du) Geburtstag.*|Bestätige dein Alter.*'
    limit: '(?:Bereit, TikTok zu schließen|Zurück zu TikTok|Zu viele Versuche).*'
    wellbeing: '(?:Zeit für eine Pause|Bereit (?:zum Schlafen|fürs Bett)).*'
    search:
      open: 'Suchen?'
      result: 'id/desc'
      player: 'id/tv_bar_search'
      videos_tab: 'Videos'
      blocked: 'Diese[rs]? (?:Ausdruck|Phrase) (?:kann|könnte) mit.*'
      help: '(?:Du bist|Sie sind) nicht allein.*|Können wir (?:dir )?helfen.*'
      empty: 'Keine Ergebnisse.*'
    dialogs:
      - {says: 'TikTok (?:wird wiederholt beendet|wurde beendet|reagiert nicht)\.?', button: 'App schließen'}
    set_up:
      fresh_start:
        - 'Profil'
        - 'Profilmenü'
        - 'Einstellungen und Datenschutz'
        - 'Inhaltspräferenzen|Inhaltseinstellungen'
        - '.*Für.dich.Feed aktualisieren'
        - 'Weiter'
        - {tap: 'Aktualisieren', hides: 'Aktualisieren'}

  es:
    # The tab and comments follow other projects' reports. The rest are model-written translations.
    checked: []
    feed_tab: 'Para ti'
    profile_tab: 'Perfil'
    home_tab: 'Inicio'
    following_tab: 'Siguiendo'
    like: 'Dar me gusta al v[ií]deo.*'
    comments: 'Leer o (?:añadir|agregar) comentarios.*'
    share: 'Compartir v[ií]deo.*'
    avatar: 'Perfil de (.*)'
    bookmark: '(?:Añadir|Agregar) o (?:eliminar|quitar) este v[ií]deo de Favoritos\.?'
    sound: 'Sonido: (.*)'
    more: '(?:…|\.\.\.) ?más'
    before_caption: 'Publicación \d+ \|'
    after_caption: '(?:^|\| ?|  |(?<=más) )Ver (?:traducción|original)'
    thousand: 'K|mil'
    million: 'M|mill'
    billion: 'B'
    liked: 'Te gusta (?:el|este) v[ií]deo.*'
    ad: 'Anuncio|Publicidad|Patrocinado'
    ad_sound: 'Música promocion(?:ada|al).*'
    paid_partnership: 'Colaboración (?:pagada|remunerada).*'
    promotional: 'Contenido promocional|El creador (?:gana|recibe) (?:una )?comisión'
    live: '(?:Toca|Pulsa) para ver el LIVE'
    photo: 'Foto|Foto (?:en vivo|en directo|animada|[Ll]ive)|Live [Pp]hoto'
    follows_nobody: 'Sigue una cuenta para ver aquí sus últimos v[ií]deos\.?'
    sheet: 'Bottom sheet|Hoja inferior'
    close: 'Cerrar'
    copy_link: 'Copiar enlace'
    repost: 'Republicar'
    reposted: 'Eliminar republicación'
    not_interested: 'No me interesa'
    challenge: '(?:Verifica para continuar|Arrastra (?:la pieza|el deslizador)).*'
    login: '(?:Inicia(?:r)? sesión|Regístrate) en TikTok.*'
    age_check: '¿Cuál es tu fecha de nacimiento.*|Confirma tu edad.*'
    limit: '(?:¿List[oa] para cerrar TikTok|Volver a TikTok|Demasiados intentos).*'
    wellbeing: '(?:Es hora de (?:un descanso|dormir)|¿List[oa] para dormir).*'
    search:
      open: 'Buscar'
      result: 'id/desc'
      player: 'id/tv_bar_search'
      videos_tab: 'V[ií]deos'
      blocked: 'Esta frase (?:puede|podría) estar asociada.*'
      help: 'No estás sol[oa].*|¿Podemos ayudarte.*'
      empty: '(?:No se (?:han )?encontra\w+|No hay) resultados.*'
    dialogs:
      - {says: 'TikTok (?:sigue sin funcionar|se ha detenido|no responde)\.?', button: 'Cerrar (?:la )?(?:aplicación|app)'}
    set_up:
      fresh_start:
        - 'Perfil'
        - 'Menú del? perfil'
        - 'Ajustes y privacidad'
        - 'Preferencias de contenido'
        - 'Actualizar? tu feed.*'
        - 'Continuar'
        - {tap: 'Actualizar', hides: 'Actualizar'}
