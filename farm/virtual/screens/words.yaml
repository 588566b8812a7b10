# What the virtual apps say. Where no real dump was at hand, the wording is assumed.
en:
  android:
    group: ','
    decimal: '.'
    home: Home
    report: Report
    not_interested: Not interested
    notifications: ['Allow {app} to send you notifications?', Allow, Don’t allow]
    crash: ['{app} keeps stopping', App info, Close app]
    terms: [We have updated our terms, Agree, Read more]
    banned: Your account was permanently banned
    selfie: Take a video selfie to get back in
    promotion: [Stand out with a verified badge, Get started]
    friends: [Follow your friends, Find friends, Not now]
    collections: [Share your collections with friends, Create collection, Not now]
  TikTok:
    paid_partnership: Paid partnership
    promotional: Promotional content
    thousands: '{}K'
    for_you: For You
    following: Following
    follows_nobody: Follow an account to see their latest videos here.
    avatar: '{} profile'
    follow: Follow {}
    like: Like video. {} likes
    comments: Read or add comments. {} comments
    bookmark: Add or remove this video from Favorites.
    share: Share video. {} shares
    sound: 'Sound: {}'
    more: …more
    ad: Ad
    ad_sound: Promoted Music
    photo: Photo
    live: Tap to watch LIVE
    sheet: Bottom sheet
    close: Close
    copy_link: Copy link
    repost: Repost
    reposted: Remove repost
    challenge: Verify to continue
    login: Log in to TikTok
    limit: Ready to close TikTok?
    wellbeing: Ready for sleep?
    offer: ['Enjoying TikTok?', Rate us, Not now]
    settings: [Profile, Profile menu, Settings and privacy, Content preferences, Refresh your For You feed, Continue, Refresh]
  YouTube:
    paid_partnership: Includes paid promotion
    promotional: Includes paid promotion
    thousands: '{}K'
    avatar: Go to channel {}
    like: like this video along with {} other people
    dislike: Dislike this video
    comments: View {} comments
    share: Share this video
    position: '{} minutes {} seconds of {} minutes {} seconds'
    ad: Sponsored
    live: Tap to watch live
    settings: [You, Premium, Premium]
    menu: More
    challenge: Verify that it’s you
    login: Sign in to YouTube
    limit: You’ve reached your Shorts feed limit
    wellbeing: Time for bed?
    offer: [Try YouTube Premium, 1 month free, No thanks]
  Instagram:
    paid_partnership: Paid partnership
    promotional: Paid partnership
    thousands: '{}K'
    your_story: Your story
    friends_tab: Friends
    video: 'Reel by {}. Double tap to play or pause.'
    ad_video: 'Sponsored Reel by {}. Double tap to play or pause.'
    avatar: 'Profile picture of {}'
    like: Like
    comments: Comment
    share: Share
    bookmark: Save
    menu: More
    count: '{} number is{}. View all'
    challenge: Confirm you’re human to use your account
    login: Log in
    limit: You’ve reached your daily limit
    wellbeing: Time for a break?
    offer: [Turn on notifications, Turn on, Not now]
    settings: [Profile, Options, Options]
fr:
  android:
    group:
    decimal: ','
    home: Accueil
    report: Signaler
    not_interested: Pas intéressé(e)
    notifications: ['Autoriser {app} à vous envoyer des notifications ?', Autoriser, Ne pas autoriser]
    crash: ['{app} s’arrête systématiquement', Infos sur l’appli, Fermer l’application]
    terms: [Nos conditions ont changé, Accepter, En savoir plus]
    banned: Nous avons suspendu votre compte
    selfie: Faites un selfie vidéo pour continuer
    promotion: [Démarquez-vous avec un badge vérifié, Commencer]
    friends: [Suis tes amis, Trouver des amis, Pas maintenant]
    collections: [Partage tes collections, Créer une collection, Pas maintenant]
  TikTok:
    paid_partnership: Partenariat rémunéré
    promotional: Contenu promotionnel
    thousands: '{} K'
    for_you: Pour toi
    following: Suivis
    follows_nobody: Suis un compte pour voir ses dernières vidéos ici.
    avatar: Profil de {}
    follow: Suivre {}
    like: Attribuer un « J’aime » à la vidéo. {} J’aime
    comments: Lire ou ajouter des commentaires. {} commentaires
    bookmark: Ajoute ou supprime cette vidéo de tes Favoris.
    share: Partager une vidéo. {} partages
    sound: 'Son : {}'
    more: …plus
    ad: Publicité
    ad_sound: Musique promotionnelle
    photo: Photo
    live: Appuie pour regarder le LIVE
    sheet: Feuille inférieure
    close: Fermer
    copy_link: Copier le lien
    repost: Republier
    reposted: Supprimer la republication
    challenge: Vérifie pour continuer
    login: Connecte-toi à TikTok
    limit: Prêt(e) à fermer TikTok ?
    wellbeing: Prêt(e) à dormir ?
    offer: ['Tu aimes TikTok ?', Noter, Pas maintenant]
    settings: [Profil, Menu du profil, Paramètres et confidentialité, Préférences de contenu, Actualiser ton fil Pour toi, Continuer, Actualiser]
  YouTube:
    paid_partnership: Inclut une communication commerciale
    promotional: Inclut une communication commerciale
    thousands: '{} k'
    avatar: Accéder à la chaîne {}
    like: cliquer sur "J’aime" pour cette vidéo comme {} autres internautes
    dislike: Je n’aime pas cette vidéo
    comments: Afficher {} commentaires
    share: Partager cette vidéo
    position: '{} minutes {} secondes sur {} minutes {} secondes'
    ad: Sponsorisé
    live: Appuyez pour regarder le direct
    settings: [Vous, Premium, Premium]
    menu: Plus
    challenge: Confirmez qu’il s’agit bien de vous
    login: Se connecter à YouTube
    limit: Vous avez atteint votre limite de Shorts
    wellbeing: C’est l’heure de dormir
    offer: [Essayez YouTube Premium, 1 mois offert, Non merci]
  Instagram:
    paid_partnership: Partenariat rémunéré
    promotional: Partenariat rémunéré
    thousands: '{} K'
    your_story: Votre story
    friends_tab: Ami(e)s
    video: 'Reel de {}. Appuyez deux fois pour lire.'
    ad_video: 'Reel sponsorisé de {}. Appuyez deux fois pour lire.'
    avatar: 'Photo de profil de {}'
    like: J’aime
    comments: Commentaire
    share: Partager
    bookmark: Enregistrer
    menu: Plus
    count: '{} : {}. Tout voir'
    challenge: Confirmez que vous êtes une personne réelle
    login: Se connecter
    limit: Vous avez atteint votre limite quotidienne
    wellbeing: C’est l’heure de faire une pause ?
    offer: [Activez les notifications, Activer, Plus tard]
    settings: [Profil, Options, Options]
de:
  android:
    group: '.'
    decimal: ','
    home: Startseite
    report: Melden
    not_interested: Kein Interesse
    notifications: ['{app} erlauben, dir Benachrichtigungen zu senden?', Erlauben, Nicht erlauben]
    crash: ['{app} wird wiederholt beendet', App-Info, App schließen]
    terms: [Unsere Bedingungen haben sich geändert, Zustimmen, Mehr erfahren]
    banned: Dein Konto wurde dauerhaft gesperrt
    selfie: Nimm ein Video-Selfie auf
    promotion: [Erreiche mehr Personen, Los geht’s]
    friends: [Folge deinen Freunden, Freunde finden, Nicht jetzt]
    collections: [Teile deine Sammlungen, Sammlung erstellen, Nicht jetzt]
  TikTok:
    paid_partnership: Bezahlte Werbepartnerschaft
    promotional: Werbeinhalte
    thousands: '{}K'
    for_you: Für dich
    following: Folge ich
    follows_nobody: Folge einem Konto, um hier die neuesten Videos zu sehen.
    avatar: Profil von {}
    follow: '{} folgen'
    like: Video liken. {} Likes
    comments: Kommentare lesen oder hinzufügen. {} Kommentare
    bookmark: Dieses Video zu Favoriten hinzufügen oder daraus entfernen.
    share: Video teilen. {} Mal geteilt
    sound: 'Sound: {}'
    more: …mehr
    ad: Anzeige
    ad_sound: Beworbene Musik
    photo: Foto
    live: Tippen, um das LIVE anzusehen
    sheet: Unteres Blatt
    close: Schließen
    copy_link: Link kopieren
    repost: Erneut veröffentlichen
    reposted: Erneute Veröffentlichung entfernen
    challenge: Verifiziere dich, um fortzufahren
    login: Bei TikTok anmelden
    limit: Bereit, TikTok zu schließen?
    wellbeing: Bereit zum Schlafen?
    offer: ['Gefällt dir TikTok?', Bewerten, Nicht jetzt]
    settings: [Profil, Profilmenü, Einstellungen und Datenschutz, Inhaltspräferenzen, Deinen Für-dich-Feed aktualisieren, Weiter, Aktualisieren]
  YouTube:
    paid_partnership: Enthält bezahlte Werbung
    promotional: Enthält bezahlte Werbung
    thousands: '{} Tsd.'
    avatar: Zum Kanal {}
    like: Ich mag das Video (wie {} andere auch)
    dislike: Ich mag das Video nicht
    comments: '{} Kommentare ansehen'
    share: Dieses Video teilen
    position: '{} Minuten {} Sekunden von {} Minuten {} Sekunden'
    ad: Gesponsert
    live: Tippen, um den Livestream anzusehen
    settings: [Du, Premium, Premium]
    menu: Mehr
    challenge: Bestätige, dass du es bist
    login: Bei YouTube anmelden
    limit: Du hast dein Shorts-Limit erreicht
    wellbeing: Schlafenszeit
    offer: [YouTube Premium testen, 1 Monat gratis, Nein danke]
  Instagram:
    paid_partnership: Bezahlte Werbepartnerschaft
    promotional: Bezahlte Werbepartnerschaft
    thousands: '{} Tsd.'
    your_story: Deine Story
    friends_tab: Freunde
    video: 'Reel von {}. Zum Abspielen doppeltippen.'
    ad_video: 'Gesponsertes Reel von {}. Zum Abspielen doppeltippen.'
    avatar: 'Profilbild von {}'
    like: Gefällt mir
    comments: Kommentieren
    share: Teilen
    bookmark: Speichern
    menu: Mehr
    count: '{}: {}. Alle ansehen'
    challenge: Bestätige, dass du ein Mensch bist
    login: Anmelden
    limit: Du hast dein Tageslimit erreicht
    wellbeing: Zeit für eine Pause?
    offer: [Benachrichtigungen aktivieren, Aktivieren, Jetzt nicht]
    settings: [Profil, Optionen, Optionen]
es:
  android:
    group: '.'
    decimal: ','
    home: Inicio
    report: Denunciar
    not_interested: No me interesa
    notifications: ['¿Permitir que {app} te envíe notificaciones?', Permitir, No permitir]
    crash: ['{app} sigue sin funcionar', Información, Cerrar aplicación]
    terms: [Hemos actualizado las condiciones, Aceptar, Leer más]
    banned: Hemos inhabilitado tu cuenta
    selfie: Hazte un selfi en vídeo para continuar
    promotion: [Llega a más personas, Empezar]
    friends: [Sigue a tus amigos, Buscar amigos, Ahora no]
    collections: [Comparte tus colecciones, Crear colección, Ahora no]
  TikTok:
    paid_partnership: Colaboración pagada
    promotional: Contenido promocional
    thousands: '{} mil'
    for_you: Para ti
    following: Siguiendo
    follows_nobody: Sigue una cuenta para ver aquí sus últimos vídeos.
    avatar: Perfil de {}
    follow: Seguir a {}
    like: Dar me gusta al vídeo. {} me gusta
    comments: Leer o añadir comentarios. {} comentarios
    bookmark: Añadir o eliminar este vídeo de Favoritos.
    share: Compartir vídeo. {} veces compartido
    sound: 'Sonido: {}'
    more: …más
    ad: Anuncio
    ad_sound: Música promocionada
    photo: Foto
    live: Toca para ver el LIVE
    sheet: Hoja inferior
    close: Cerrar
    copy_link: Copiar enlace
    repost: Republicar
    reposted: Eliminar republicación
    challenge: Verifica para continuar
    login: Inicia sesión en TikTok
    limit: ¿Listo para cerrar TikTok?
    wellbeing: ¿Listo para dormir?
    offer: ['¿Te gusta TikTok?', Valorar, Ahora no]
    settings: [Perfil, Menú del perfil, Ajustes y privacidad, Preferencias de contenido, Actualizar tu feed Para ti, Continuar, Actualizar]
  YouTube:
    paid_partnership: Incluye promoción pagada
    promotional: Incluye promoción pagada
    thousands: '{} mil'
    avatar: Ir al canal {}
    like: haz clic en Me gusta en este vídeo junto con otras {} personas
    dislike: No me gusta este vídeo
    comments: Ver {} comentarios
    share: Compartir este vídeo
    position: '{} minutos {} segundos de {} minutos {} segundos'
    ad: Patrocinado
    live: Toca para ver el directo
    settings: [Tú, Premium, Premium]
    menu: Más
    challenge: Verifica que eres tú
    login: Inicia sesión en YouTube
    limit: Has alcanzado tu límite de Shorts
    wellbeing: ¿Hora de dormir?
    offer: [Prueba YouTube Premium, 1 mes gratis, No gracias]
  Instagram:
    paid_partnership: Colaboración pagada
    promotional: Colaboración pagada
    thousands: '{} mil'
    your_story: Tu historia
    friends_tab: Amigos
    video: 'Reel de {}. Toca dos veces para reproducir.'
    ad_video: 'Reel patrocinado de {}. Toca dos veces para reproducir.'
    avatar: 'Foto del perfil de {}'
    like: Me gusta
    comments: Comentar
    share: Compartir
    bookmark: Guardar
    menu: Más
    count: '{}: {}. Ver todo'
    challenge: Confirma que eres una persona real
    login: Iniciar sesión
    limit: Has alcanzado tu límite diario
    wellbeing: ¿Es hora de hacer una pausa?
    offer: [Activa las notificaciones, Activar, Ahora no]
    settings: [Perfil, Opciones, Opciones]
