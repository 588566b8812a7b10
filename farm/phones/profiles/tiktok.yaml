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
    # Against a dump from September 2025. The rest are other projects' reports, or guesses.
    checked: [feed_tab, profile_tab, home_tab, following_tab, like, comments, share, avatar, bookmark, sound, more, thousand]
    feed_tab: 'For You'
    profile_tab: 'Profile'
    home_tab: 'Home'
    following_tab: 'Following'
    like: 'Like video\.(?: .+ likes?)?'
    comments: 'Read or add comments\.(?: .+ comments?)?'
    share: 'Share video\.(?: .*shares?)?'
    avatar: '(.*) profile'
    bookmark: 'Add or remove this video from Favou?rites\.'
    sound: 'Sound: (.*)'
    more: '(?:…|\.\.\.) ?more'
    thousand: 'K'
    million: 'M'
    billion: 'B'
    liked: 'Video liked.*'
    ad: 'Ad|Sponsored'
    ad_sound: 'Promoted Music.*'
    live: 'Tap to watch LIVE'
    photo: 'Photo'
    follows_nobody: 'Follow an account to see their latest videos here\.?'
    sheet: 'Bottom sheet'
    close: 'Close'
    copy_link: 'Copy link'
    repost: 'Repost'
    reposted: 'Remove repost'
    not_interested: 'Not interested'
    challenge: '(?:Verify to continue|Drag the puzzle|Drag the slider).*'
    login: '(?:Log in to|Sign up for) TikTok.*'
    limit: '(?:Ready to close TikTok\?|Return to TikTok|Return for now|Too many attempts).*'
    wellbeing: '(?:Time (?:for|to take) a break|Ready for sleep|Time to wind down).*'
    dialogs:
      - {says: 'Allow TikTok to (?:send you notifications|access your contacts)\?', button: "Don't allow"}
      - {says: '(?:Enjoying TikTok\?|Update TikTok|Get notified).*', button: 'Not now|Later'}
      - {says: "TikTok (?:keeps stopping|has stopped|isn't responding)", button: 'Close app'}
    fresh_start:
      - 'Profile'
      - 'Profile menu'
      - 'Settings and privacy'
      - 'Content preferences'
      - 'Refresh your For You feed'
      - 'Continue'
      - 'Refresh(?: feed)?'

  fr:
    # The feed's buttons follow other projects' reports. The rest are model-written translations.
    checked: []
    feed_tab: 'Pour toi'
    profile_tab: 'Profil'
    home_tab: 'Accueil'
    following_tab: 'Suivis|Abonnements'
    like: 'Attribuer un .*'
    comments: 'Lire ou ajouter des commentaires.*'
    share: 'Partager une vidéo.*'
    avatar: 'Profil de (.*)'
    bookmark: 'Ajoute ou supprime cette vidéo de tes Favoris\.?'
    sound: 'Son ?: (.*)'
    more: '(?:…|\.\.\.) ?plus'
    thousand: '[Kk]'
    million: 'M'
    billion: 'Md|B'
    liked: 'Vidéo aimée.*'
    ad: 'Publicité|Sponsorisé'
    ad_sound: 'Musique promotionnelle.*'
    live: '(?:Appuie|Touche) pour regarder le LIVE'
    photo: 'Photo'
    follows_nobody: 'Suis un compte pour voir ses dernières vidéos ici\.?'
    sheet: 'Bottom sheet|Feuille (?:inférieure|du bas)'
    close: 'Fermer'
    copy_link: 'Copier le lien'
    repost: 'Republier'
    reposted: 'Supprimer la republication'
    not_interested: 'Pas intéressé(?:\(e\))?'
    challenge: '(?:Vérifie[rz]? pour continuer|Fais glisser).*'
    login: "(?:Connecte-toi|Se connecter|Inscris-toi) à TikTok.*"
    limit: '(?:Prêt(?:\(e\))? à fermer TikTok|Revenir (?:à|sur) TikTok|Trop de tentatives).*'
    wellbeing: "(?:C'est l'heure (?:de faire une pause|de dormir)|Prêt(?:\\(e\\))? à dormir).*"
    dialogs:
      - {says: 'Autoriser TikTok à (?:vous envoyer des notifications|accéder à vos contacts) ?\?', button: 'Ne pas autoriser'}
      - {says: '(?:Tu aimes TikTok|Mettre à jour TikTok).*', button: 'Pas maintenant|Plus tard'}
      - {says: "TikTok (?:s'arrête systématiquement|a cessé de fonctionner|ne répond pas)\\.?", button: "Fermer l'appli(?:cation)?"}
    fresh_start:
      - 'Profil'
      - 'Menu du profil'
      - 'Paramètres et confidentialité'
      - 'Préférences de contenu'
      - "(?:Actualiser|Réinitialiser) ton fil.*"
      - 'Continuer'
      - 'Actualiser'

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
    thousand: 'K|Tsd'
    million: 'M|Mio'
    billion: 'B|Mrd'
    liked: 'Video geliked.*|Video gelikt.*'
    ad: 'Anzeige|Werbung|Gesponsert'
    ad_sound: '(?:Beworbene Musik|Promoted Music).*'
    live: 'Tippe.* LIVE anzusehen'
    photo: 'Foto'
    follows_nobody: 'Folge einem Konto, um hier die neuesten Videos zu sehen\.?'
    sheet: 'Bottom sheet|Unteres Blatt'
    close: 'Schließen'
    copy_link: 'Link kopieren'
    repost: 'Erneut veröffentlichen'
    reposted: 'Erneute Veröffentlichung entfernen'
    not_interested: 'Nicht interessiert|Kein Interesse'
    challenge: '(?:Verifiziere.* fortzufahren|Ziehe? (?:das Puzzle|den Schieberegler)).*'
    login: '(?:Bei TikTok anmelden|Für TikTok registrieren).*'
    limit: '(?:Bereit, TikTok zu schließen|Zurück zu TikTok|Zu viele Versuche).*'
    wellbeing: '(?:Zeit für eine Pause|Bereit (?:zum Schlafen|fürs Bett)).*'
    dialogs:
      - {says: 'TikTok erlauben, (?:dir Benachrichtigungen zu senden|auf deine Kontakte zuzugreifen)\?', button: 'Nicht (?:erlauben|zulassen)'}
      - {says: '(?:Gefällt dir TikTok|TikTok aktualisieren).*', button: 'Nicht jetzt|Später'}
      - {says: 'TikTok (?:wird wiederholt beendet|wurde beendet|reagiert nicht)\.?', button: 'App schließen'}
    fresh_start:
      - 'Profil'
      - 'Profilmenü'
      - 'Einstellungen und Datenschutz'
      - 'Inhaltspräferenzen|Inhaltseinstellungen'
      - '.*Für.dich.Feed aktualisieren'
      - 'Weiter'
      - 'Aktualisieren'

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
    thousand: 'K|mil'
    million: 'M|mill'
    billion: 'B'
    liked: 'Te gusta (?:el|este) v[ií]deo.*'
    ad: 'Anuncio|Publicidad|Patrocinado'
    ad_sound: 'Música promocion(?:ada|al).*'
    live: '(?:Toca|Pulsa) para ver el LIVE'
    photo: 'Foto'
    follows_nobody: 'Sigue una cuenta para ver aquí sus últimos v[ií]deos\.?'
    sheet: 'Bottom sheet|Hoja inferior'
    close: 'Cerrar'
    copy_link: 'Copiar enlace'
    repost: 'Republicar'
    reposted: 'Eliminar republicación'
    not_interested: 'No me interesa'
    challenge: '(?:Verifica para continuar|Arrastra (?:la pieza|el deslizador)).*'
    login: '(?:Inicia(?:r)? sesión|Regístrate) en TikTok.*'
    limit: '(?:¿List[oa] para cerrar TikTok|Volver a TikTok|Demasiados intentos).*'
    wellbeing: '(?:Es hora de (?:un descanso|dormir)|¿List[oa] para dormir).*'
    dialogs:
      - {says: '¿Permitir que TikTok (?:te envíe notificaciones|acceda a tus contactos)\?', button: 'No permitir'}
      - {says: '(?:¿Te gusta TikTok|Actualizar TikTok).*', button: 'Ahora no|Más tarde'}
      - {says: 'TikTok (?:sigue sin funcionar|se ha detenido|no responde)\.?', button: 'Cerrar (?:la )?(?:aplicación|app)'}
    fresh_start:
      - 'Perfil'
      - 'Menú del? perfil'
      - 'Ajustes y privacidad'
      - 'Preferencias de contenido'
      - 'Actualizar? tu feed.*'
      - 'Continuar'
      - 'Actualizar'
