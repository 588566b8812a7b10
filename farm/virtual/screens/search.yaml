# What the virtual apps' search pages say. TikTok's layout follows real dumps; the rest is assumed.
all:
  en:
    open: Search
    top: Top
    ad: Sponsored
    blocked: This phrase may be associated with behavior or content that violates our guidelines.
    help: You’re not alone
    resources: View resources
  fr:
    open: Rechercher
    top: Top
    ad: Sponsorisé
    blocked: Cette phrase peut être associée à un comportement ou à un contenu qui enfreint nos règles.
    help: Tu n’es pas seul(e)
    resources: Voir les ressources
  de:
    open: Suchen
    top: Top
    ad: Gesponsert
    blocked: Dieser Ausdruck kann mit Inhalten verbunden sein, die gegen unsere Richtlinien verstoßen.
    help: Du bist nicht allein
    resources: Ressourcen ansehen
  es:
    open: Buscar
    top: Populares
    ad: Patrocinado
    blocked: Esta frase puede estar asociada a contenido que infringe nuestras normas.
    help: No estás solo
    resources: Ver recursos
TikTok:
  en: {videos: Videos, tile: id/desc, player: id/tv_bar_search}
  fr: {videos: Vidéos, tile: id/desc, player: id/tv_bar_search}
  de: {videos: Videos, tile: id/desc, player: id/tv_bar_search}
  es: {videos: Vídeos, tile: id/desc, player: id/tv_bar_search}
YouTube:
  en: {videos: Shorts, tile: '{} - play Short', player: Navigate up}
  fr: {videos: Shorts, tile: '{} - lire le Short', player: Revenir en haut de la page}
  de: {videos: Shorts, tile: '{} - Short abspielen', player: Nach oben}
  es: {videos: Shorts, tile: '{} - reproducir Short', player: Desplazarse hacia arriba}
Instagram:
  en: {videos: Reels, open: Search and explore, tile: 'Reel by {creator} at row 1', player: Back}
  fr: {videos: Reels, open: Rechercher et explorer, tile: 'Reel de {creator} à la ligne 1', player: Retour}
  de: {videos: Reels, open: Suchen und entdecken, tile: 'Reel von {creator} in Zeile 1', player: Zurück}
  es: {videos: Reels, open: Buscar y explorar, tile: 'Reel de {creator} en la fila 1', player: Atrás}
