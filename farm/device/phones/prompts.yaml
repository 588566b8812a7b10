# Regular expressions, in any case. Some of the English and French are from real screens. The rest
# are model-written.

# Each must be a button's whole text. A notice that asks for consent is never left by Back, since
# going on can count as consent.
buttons:
  decline:
    en: [not now, 'no,? thanks', 'no,? thank you', maybe later, later, remind me later, "don't allow", deny, skip for now]
    fr: [pas maintenant, 'non,? merci', '(?:peut-être )?plus tard', ne pas autoriser, refuser]
    de: ['nicht jetzt', 'jetzt nicht', 'nein,? danke', '(?:vielleicht )?später', 'nicht (?:erlauben|zulassen)', ablehnen]
    es: [ahora no, 'no,? gracias', '(?:quizás? |tal vez )?más tarde', no permitir, denegar]
  consent:
    en: ['(?:I )?(?:agree|accept)(?: all| cookies| and continue| & continue)*', allow all cookies]
    fr: ["(?:tout )?accepter(?: et continuer)?", "j'accepte", autoriser tous les cookies]
    de: ['(?:alle )?(?:zustimmen|akzeptieren)(?: und \w+)?', ich stimme zu, alle cookies erlauben]
    es: ['acept(?:ar|o)(?: todo| y continuar)?', permitir todas las cookies]
  back:
    en: [back, go back, 'back to (?:\w+ ?){1,2}', navigate up]
    fr: [retour, "retour à l'(?:accueil|écran précédent)", revenir en haut de la page]
    de: [zurück, nach oben]
    es: [atrás, volver, desplazarse hacia arriba]
  # These tell a notice from a bio, and the account's own page from another person's.
  answer:
    en: [ok, okay, got it, continue, next, confirm, learn more, get started, 'appeal', 'log ?out', 'request (?:a )?review']
    fr: ["d'accord", "j'ai compris", continuer, suivant, confirmer, en savoir plus, commencer, faire appel]
    de: [verstanden, weiter, bestätigen, mehr erfahren, weitere informationen, 'einspruch \w+']
    es: [entendido, continuar, siguiente, confirmar, más información, empezar, apelar]
  edit_profile:
    en: ['edit(?: profile)?']
    fr: ['modifier(?: le profil)?']
    de: ['(?:profil )?bearbeiten']
    es: ['editar(?: perfil)?']
  add_bio:
    en: ['(?:\+ ?|tap to )?add (?:a )?bio']
    fr: ['(?:\+ ?)?ajouter une bio']
    de: ['(?:\+ ?)?(?:bio\w*|steckbrief) hinzufügen']
    es: ['(?:\+ ?)?(?:añadir|agregar) (?:biografía|descripción corta|presentación)']
  follow:
    en: ['follow(?: back)?', message, requested]
    fr: ['suivre(?: en retour)?', "s'abonner"]
    de: [folgen, auch folgen, nachricht]
    es: ['seguir(?: también)?', mensaje]

# An ad's marker in any app, beside the profile's own.
markers:
  ad:
    en: ['advert(?:isement)?', 'sponsored (?:by .+|post|video|content)']
    fr: [publicité, annonce publicitaire, 'sponsorisée? par .+']
    de: [werbung, werbeanzeige, 'gesponsert von .+']
    es: [publicidad, anuncio publicitario, 'patrocinado por .+']

# Wherever the app itself says one of these, the phone stops.
statements:
  banned:
    en:
      - "we(?:'ve| have)?(?: permanently| temporarily)? (?:suspended|disabled|banned|terminated|deactivated|removed|closed) your (?:\\w+ )?(?:account|channel)"
      - "(?<!if )(?<!when )(?:your|this) (?:\\w+ )?(?:account|channel)(?: @?[\\w.]+)?(?:'s| is| was| has| have)(?: been| now| still| currently| permanently| temporarily){0,3} (?:suspended|disabled|banned|terminated|deactivated|removed|closed)"
      - '^(?:\w+ )?(?:account|channel)(?: permanently| temporarily)? (?:suspended|disabled|banned|terminated|deactivated)'
      - "you(?:'ve been| have been| were| are|'re)(?: permanently| temporarily)? (?:banned|suspended)"
      - "(?<!if )(?<!when )your (?:\\w+ )?(?:account|channel) (?:is|was|has been|will be)(?: \\w+ly)? (?:blocked|deleted|removed|banned|disabled|terminated)|we(?:'ve| have)?(?: \\w+ly)? (?:blocked|deleted) your (?:account|channel)"
      - 'you can no longer use (?:instagram|tiktok|youtube|(?:your|this) account)|your access to \w+ (?:has been|was|is) (?:revoked|suspended)'
      - 'days? left to appeal|you (?:have )?submitted an appeal'
    fr:
      - 'nous avons(?: \w+ment)? (?:suspendu|désactivé|banni|bloqué|fermé|clôturé|supprimé|résilié) (?:votre|ton|ta) (?:compte|chaîne)'
      - '(?<!si )(?:votre|ton|ta|ce|cette) (?:compte|chaîne)(?: \w+)? (?:a|est|sera)(?: été| \w+ment){0,3} (?:suspendu|désactivé|banni|bloqué|fermé|interdit|clôturé|supprimé|résilié)e?'
      - '^(?:compte|chaîne)(?: \w+ment)? (?:suspendu|désactivé|banni|interdit|clôturé)e?'
      - 'jours? pour faire appel|(?:vous avez|tu as) fait appel'
    de:
      - 'wir haben (?:dein|ihr)(?:en)? (?:\w+-)?(?:konto|kanal|account)(?: \w+)? (?:gesperrt|deaktiviert|gekündigt|entfernt|gelöscht|geschlossen)'
      - '(?:dein|ihr|diese[rs]) (?:\w+-)?(?:konto|kanal|account) (?:wurde|ist|wird)(?: (?!nicht)[\w-]+){0,6} (?:gesperrt|deaktiviert|gekündigt|entfernt|gebannt|blockiert|gelöscht|geschlossen)'
      - '^(?:konto|kanal|account)(?: \w+)? (?:gesperrt|deaktiviert|gekündigt)'
      - 'tage?(?: zeit)?,? um einspruch|du hast einspruch (?:eingelegt|erhoben)'
    es:
      - '(?:hemos (?:eliminado|cerrado|suspendido|inhabilitado|desactivado|cancelado|bloqueado)|eliminamos|cerramos|suspendimos|inhabilitamos|desactivamos|cancelamos|bloqueamos|se (?:ha (?:suspendido|inhabilitado|desactivado|cancelado)|suspendió|inhabilitó|desactivó|canceló))(?: \w+mente)? (?:tu|su|esta|este) (?:cuenta|canal)'
      - '(?<!si )(?:tu|su|esta|este) (?:cuenta|canal)(?: de \w+)? (?:(?:ha sido|se ha|fue|está)(?: \w+mente)? (?:suspendid|inhabilitad|deshabilitad|desactivad|cancelad|prohibid|banead|bloquead|eliminad|cerrad)[oa]|se (?:suspendió|inhabilitó|desactivó|canceló))'
      - '^(?:cuenta|canal) (?:suspendid|inhabilitad|deshabilitad|desactivad|cancelad|prohibid|bloquead)[oa]'
      - 'días? para apelar|(?:enviaste|has enviado) una apelación'
  challenge:
    en:
      - "(?:confirm|verify|prove)(?: that)? (?:you(?:'re| are) (?:a )?(?:human|real person|not a (?:ro)?bot)|(?:it's|it is|this is|this was) (?:really )?you|your identity|you own this account)"
      - '^(?:was this you|scan your face|(?:add|upload|scan) (?:a|your) passport|enter (?:the )?\d-digit code|select \w+ objects)|(?:confirm|verify) your [^.]{0,20} to get back in\w*'
      - 'video selfie|selfie video|verification selfie|identity (?:verification|check|confirmation)'
      - '(?:upload|photo of|scan)(?: your| an| a)(?: official| government| photo| valid)* ID'
      - '(?:suspect|detected|noticed)(?: an)? (?:automated|unusual|suspicious) (?:behaviou?r|activity|login|traffic)'
      - 'your account (?:has been|is|was)(?: temporarily)? locked'
      - '^(?:verify to continue|drag the (?:puzzle|slider)|enter (?:the )?confirmation code|enter your mobile number)'
    fr:
      - "(?:confirme|vérifie|prouve)[rz]? (?:que (?:vous êtes|tu es) (?:bien )?(?:une? )?(?:personne réelle|vraie personne|humaine?)|qu'il s'agit (?:bien )?de (?:vous|toi)|que c'est bien (?:vous|toi)|(?:votre|ton) identité)"
      - '^(?:saisis|entre)\w* le code (?:à \d chiffres|de confirmation)'
      - "selfie vidéo|vérification d(?:e l)?'identité|(?:votre|ta|une) pièce d'identité"
      - '(?:soupçonnons|détecté) une? (?:comportement|activité) (?:automatisé|inhabituel|suspect)\w*'
      - '^(?:vérifie[rz]? pour continuer|fais glisser (?:la pièce|le curseur))'
    de:
      - '(?:bestätige|verifiziere)\w*(?: sie)?(?:[^.,]{0,40}, dass (?:du|sie) (?:ein mensch|eine echte person|es|kein bot) (?:bist|sind)| (?:deine|ihre) identität)'
      - '^gib den (?:\d-stelligen code|bestätigungscode)|bestätigen?, dass (?:dir )?d(?:ieses|as) konto (?:dir )?gehört'
      - 'video-?selfie|selfie-?video|identitäts(?:prüfung|bestätigung|nachweis)|(?:deinen|ihren|einen) ausweis hoch\w*|^ausweis hochladen'
      - 'vermuten automatisiertes verhalten|(?:ungewöhnliche|verdächtige) aktivitäten(?: \w+){0,3} (?:festgestellt|erkannt)'
      - '^(?:verifiziere[^.]{0,20} fortzufahren|ziehe? (?:das puzzle|den schieberegler))'
    es:
      - '(?:confirma|verifica|demuestra)r? (?:que eres (?:una persona|(?:un )?human[oa]|tú)|tu identidad)'
      - '^(?:introduce|ingresa) el código de (?:\d dígitos|confirmación)|confirmar? que (?:esta|la) cuenta (?:es tuya|te pertenece)'
      - 'selfi?e? (?:en|de) v[ií]deo|v[ií]deo ?selfie?|verificación de identidad|(?:sube|subir|foto de) (?:tu|un) (?:documento de identidad|identificación)'
      - '(?:sospechamos|detectamos|detectado)[^.]{0,30} (?:comportamiento automatizado|actividad (?:inusual|sospechosa))'
      - '^(?:verifica para continuar|arrastra (?:la pieza|el deslizador))'

# A prompt in which any of these is found waits for a person. They are wide on purpose: a needless
# wait costs minutes, and a dismissed challenge or limit breaks the audit's rules.
hints:
  banned:
    en: [suspended, suspension, '(?<!-)ban', banned, '^appeal$', '(?:an|to) appeal(?! to)', 'account\b[^.]{0,40}\b(?:disabled|deactivated|terminated)']
    fr: ['suspendue?', 'bannie?', bannissement, faire appel, 'compte\b[^.]{0,40}\bdésactivé']
    de: [gesperrt, '\w*sperrung', einspruch, 'konto\b[^.]{0,40}\bdeaktiviert']
    es: ['suspendid[oa]', suspensión, 'inhabilitad[oa]', 'apela(?:r|ción)']
  age_check:
    en: [age, ages, 'birth ?(?:day|date)', date of birth, were you born, how old, years old, old enough, '(?:over|under|at least) (?:13|16|18|21)', '1[368] ?(?:\+|or (?:older|over))', adult, 'minors?', 'parent(?:al)?', guardian]
    fr: [âge, naissance, anniversaire, '\d+ ans', 'majeure?', 'mineure?s?', 'parent(?:al)?']
    de: ['alter(?:s\w+)?', 'geburts\w+', wie alt, '\d+ jahre', volljährig, 'minderjährig\w*', eltern]
    es: [edad, nacimiento, cumpleaños, 'años']
  challenge:
    en: ['verif\w+', captcha, puzzle, slider, 'ro?bot', human, real person, selfie, '(?:your|official|photo|government) ID', "(?:it's|it is|that's|this was) (?:really )?you", identity, suspicious, unusual, automated, 'security (?:check|code)', 'enter (?:the|your) (?:\S+ )?code', locked, 'violat\w+']
    fr: ['vérifi\w+', 'personne réelle', 'humaine?', identité, selfie, 'bien de (?:vous|toi)', 'suspect\w*', 'inhabituel\w*', 'automatisé\w*', 'contrôle de sécurité']
    de: ['verifiz\w+', 'sicherheits(?:prüfung|check|code)', mensch, roboter, identität, '\w*ausweis\w*', dass du es bist, 'verdächtig\w*', 'ungewöhnlich\w*', 'automatisiert\w*']
    es: ['verif[ií]\w+', 'human[oa]', persona real, identidad, que eres tú, 'sospechos\w+', inusual, 'automatizad\w+', control de seguridad]
  login:
    en: ['^(?:log ?in|sign[ -]?(?:in|up))', '(?:please|must|need to|have to) (?:log|sign) (?:back )?in', '(?:log|sign) (?:back in|in (?:again|to|with))', '(?:logged|signed) out', 'session (?:has )?(?:expired|ended)', 'pass(?:word|code)', 'create (?:an|a new) account']
    fr: ['connecte-toi', 'connectez-vous', '^(?:se connecter|connexion)', 'reconnecte\w*', 'déconnectée?', "s'inscrire", 'inscri(?:s-toi|vez-vous)', mot de passe, 'session (?:a )?expirée?']
    de: [anmelden, 'melde dich', einloggen, registrieren, abgemeldet, passwort, 'sitzung (?:ist )?abgelaufen']
    es: ['iniciar? sesión', regístrate, registrarse, 'cerrado (?:la |tu )?sesión', contraseña, 'sesión (?:ha )?(?:caducad|expirad)[oa]']
  limit:
    en: ['limits?', 'screen ?time', "time(?:'s| is) up", 'too (?:many|fast|often|quickly)', 'try again (?:later|in)', 'restrict\w*', action blocked, temporarily, slow down]
    fr: ['limites?', "temps d'écran", 'trop (?:de|vite)', 'réessa\w+ plus tard', 'restrei\w+', 'limitons', temporairement]
    de: ['\w*limits?', bildschirmzeit, 'zu (?:viele|schnell)', 'später (?:erneut|noch einmal)', eingeschränkt, vorübergehend]
    es: ['límites?', 'tiempo (?:de|en) pantalla', 'demasiad[oa]s?', 'de nuevo más tarde', 'restring\w+', temporalmente]
  wellbeing:
    en: ['a (?:\w+ )?(?:break|breather|rest|pause)', 'take breaks', 'break (?:time|reminders?)', 'sleep\w*', 'bed(?:time)?', wind down, 'been (?:watching|scrolling|on)', 'still (?:watching|scrolling)', "(?:it's|getting) late", 'time (?:spent|to (?:rest|stop))', "you(?:'ve| have) spent", 'well-?being', 'quiet mode']
    fr: ['pauses?', dormir, sommeil, coucher, 'il (?:est|se fait) tard', temps passé, 'bien-être']
    de: ['\w*pausen?', 'schlaf\w*', bett, '(?:ist|schon) spät', wohlbefinden]
    es: ['descans\w+', 'pausas?', dormir, sueño, acostarse, es tarde, bienestar]

# A prompt that speaks of one of these things may be a ban or a check, whatever it offers. It is
# neither declined nor left by Back. Only an `offer` may name the `account`.
doubts:
  standing:
    en: ['(?:account|channel|profile|access)(?: (?:is|was|has|had|will|may|might|could|can)\S*|''s)', '(?:un)?(?:block|lock)ed', 'delet(?:ed|ion)', 'remov(?:ed|al)', closed, closure, 'disabl\w+', 'deactivat\w+', 'terminat\w+', 'suspen\w+', revoked, denied, frozen, barred, 'on hold', flagged, 'permanent\w*', 'no longer', 'any ?more', "(?:can't|cannot|won't be able to|unable to|not allowed to) \\w+", '(?:un|in|not )(?:available|eligible)', 'appeals?', '(?:a|under|in|for|our|request) review', 'review(?:ed|ing)', 'decision', 'disagree', guidelines, standards, 'rules?', 'terms of \w+', 'our (?:\w+ )?(?:terms|polic\w+)', 'strikes?', warning, 'tak\w+ action', 'we \w+ed your', '(?:go|goes|went) against', reported, reports, "you won't", '(?:not|n.t) follow', SMS, 'we (?:need|sent|texted)', blink, 'breach\w*', spam, 'download your (?:data|information)', '(?:log|sign) ?out']
    fr: ['(?:compte|chaîne|profil|accès) (?:a|est|sera|va|n''\w+|ne|fait)', 'bloquée?s?', 'verrouill\w+', 'supprimée?s?', suppression, 'fermée?', fermeture, 'désactiv(?:ée?|ation)', 'clôtur\w+', 'résili\w+', 'révoqu\w+', 'retirée?', 'définiti\w+', 'ne (?:\w+ ){1,2}plus', "n'\\w+ plus", 'ne (?:peux|pouvez) pas', 'impossible', 'indisponible', appel, 'contest\w+', 'examen', 'décision', 'règles?', règlement, 'standards', "conditions d'utilisation", 'enfrei\w+', 'infractions?', avertissement, 'exclue?', 'manquements?', 'signal(?:é|ements?)']
    de: ['(?:konto|kanal|profil|zugriff|zugang) (?:ist|wurde|wird|hat|kann|bleibt)', blockiert, 'gelöscht', löschung, geschlossen, entfernt, 'deaktivier(?:t|ung)', gekündigt, entzogen, verweigert, eingefroren, ausgeschlossen, dauerhaft, nicht mehr, 'keinen \w+ mehr', 'nicht verfügbar', 'kannst[^.]{0,30} nicht', gemeldet, 'widerspruch', beschwerde, '\w*prüf\w+', entscheidung, '\w*richtlinien?', '\w*standards', '\w*regeln', nutzungsbedingungen, 'verst[oö]ß\w*', '\w*warnung']
    es: ['(?:cuenta|canal|perfil|acceso) (?:ha|se|fue|está|será|no|queda)', 'bloque(?:ad[oa]|o)', 'eliminad[oa]', eliminación, 'cerrad[oa]', cierre, 'desactivad[oa]', 'cancelad[oa]', 'revocad[oa]', 'retirad[oa]', 'denegad[oa]', 'permanente\w*', ya no, 'no (?:puedes|podrás)', no disponible, 'revisión', 'decisión', normas, 'reglas', 'lineamientos', 'condiciones de\w* \w+', 'infr(?:ing|acci)\w+', 'incumpl\w+', advertencia, has perdido, 'expulsad[oa]', necesitamos]
  proof:
    en: ['codes?', '(?:your|a|the) PIN', 'digits?', 'confirm\w*', 'prove', proof, vouch, '(?:sign|logg)ing in', 'authenticat\w+', 'validat\w+', 'make sure', '(?:is|was) (?:this|that|it) you', "(?:was|wasn't|it's|not) me", who you are, 'belongs? to you', 'owner(?:ship)?', 'faces?', facial, your head, '(?:photo|picture|video) of you(?:rself)?', 'passports?', 'licen[cs]e', 'documents?', ID, 'credit card', 'security', 'compromised', hacked, '(?:get|let you) back in\w*', regain, restore, 'to (?:continue|proceed|keep (?:using|watching))', 'really your?', 'match(?:ing)? the', 'before you (?:can|continue)', required, 'shapes?', 'objects', 'pieces?', drag, rotate, 'slide to', 'press (?:and|&) hold', '(?:select|tap|click|pick|choose) (?:all|each|every|the)', '(?:type|enter) the', characters]
    fr: ['codes?', chiffres, 'confirm\w+', 'prouv\w+', 'authentifi\w+', 'valid\w+', "(?:c'(?:est|était)|est-ce|était-ce) (?:bien )?(?:moi|toi|vous)", 'appartient', visage, 'facial\w*', passeport, permis, 'documents?', 'justificatif', sécurité, 'piraté', 'pour (?:continuer|retrouver|récupérer)', 'formes?', objets, 'glisse\w*', 'pivoter', 'sélectionne\w* (?:tou\w+|les?|la)', caractères]
    de: ['\w*codes?', '\S*stellig\w*', '\w*bestätig\w+', '\w*(?:nach|be)weis\w*', 'authentifizier\w+', '(?:warst|bist) du (?:das|es)', 'das war ich', 'dir gehört', 'gesicht\w*', '(?:reise)?pass', führerschein, '\w*dokument\w*', 'sicherheit\w*', gehackt, 'fortzufahren', 'wiederher\w+', erforderlich, 'formen', objekte, 'puzzle\w+', schieberegler, 'ziehe?', 'drehe?', 'wähle alle', zeichen]
    es: ['códigos?', dígitos, 'confirm\w+', 'comprob\w+', comprueba, demuestra, 'autentica\w+', 'valida\w*', '(?:fuiste|has sido|eres) tú', 'fui yo', 'te pertenece', rostro, cara, pasaporte, licencia, 'documentos?', DNI, identificación, seguridad, 'para (?:continuar|seguir usando|recuperar)', 'formas', objetos, rompecabezas, arrastra, gira, 'selecciona (?:tod[oa]s|l[oa]s|el|la)', caracteres]
  account:
    en: [account, channel, access]
    fr: [compte, chaîne, accès, accéder]
    de: ['\w*kontos?', 'kanals?', zugriff, zugang, zugreifen]
    es: [cuenta, canal, acceso, acceder]
  # "Your" and "account" in languages that share words with ours, and a line in another script.
  foreign:
    any: [sua, seu, você, conta, tuo, tua, jouw, uw, anda, kamu, akun, akaun, ditt, twoje, contul, 'hesab\w+', tài khoản, '(?:(?![\x00-\u024f])\w\W{0,2}){16,}', '\w*[\u3040-\u9fff\uac00-\ud7af]{5}\w*']

# Nor is a prompt left unless it is seen to be an offer or an invitation. So a ban in words that
# nobody foresaw, or in another language, holds the phone too.
assurances:
  offer:
    en: ['(?:link|add|connect|sync|find|follow|invite)\w*(?: \w+){0,3} (?:e-?mail|contacts|friends|facebook)', '(?:allow|give|grant|let)(?: \w+){0,2} access', 'access(?: to)?(?: your| this)?(?: \S+)? (?:contacts|location|photos|camera|microphone)', '(?:early|exclusive|unlimited|quick|get) access to', '(?:turn on|get|enable)(?: \w+)? notifications', precise location, shared collections?, '(?:grow|promote|boost) your', '(?:professional|business|creator) account', 'subscribe to', premium]
    fr: ['(?:associe|lie|ajoute|synchronise|trouve|sui[sv]|invite)\w*(?: \w+){0,3} (?:e-?mail|contacts|amis|facebook)', "(?:autorise|donne)\\w*(?: \\w+){0,2} (?:l'|à )?acc(?:ès|éder)", 'accès (?:anticipé|exclusif|illimité)', 'active\w* les notifications', '(?:position|localisation) (?:exacte|précise)', 'collections? partagées?', 'développe\w* (?:ta|ton|votre)', compte professionnel, premium]
    de: ['(?:e-mail\S*|kontakte|freunden?) (?:verknüpfen|hinzufügen|synchronisieren|finden|folgen)', '(?:verknüpfe|synchronisiere|finde|folge)(?: \w+){0,2} (?:e-mail|kontakte|freunden?)', 'erlaube\w*[^.]{0,30} zugriff', 'auf(?: \w+){1,2} (?:kontakte|standort|fotos|kamera|mikrofon)', '(?:exklusive|unbegrenzte)[nr] zug\w+', benachrichtigungen aktivieren, 'genaue[nr] standort', 'professionelle[sn] konto', premium]
    es: ['(?:vincula|añad[ei]|agrega|sincroniza|busca|encuentra|sigue|invita)\w*(?: \w+){0,3} (?:correo|contactos|amigos|facebook)', 'permit\w+(?: \w+){0,3} acce(?:so|der)', 'acceso (?:anticipado|exclusivo|ilimitado)', 'activa\w* las notificaciones', 'ubicación (?:exacta|precisa)', 'colecci\w+ compartidas?', haz crecer, cuenta profesional, premium]
  # Not "Get started" or "Learn more", which a ban or a check has too.
  invitation:
    en: ['try(?! again| another| a different| a new one)', 'get(?! started| help| back| in| support| an? (?:\w+ )?(?:code|link|call))', 'introducing', meet, '(?:^|[.!] )new', "(?:what's|something) new", 'new (?:features?|ways?|look|version)', '(?:is|are) here', now available, 'you can now', "don't miss", discover, explore, 'enjoy\w*', celebrate, 'create', 'share', 'save', 'add(?!(?: \w+){0,2} (?:phone|mobile|number))', 'turn on', enable, '^(?:don.t )?allow$', connect, 'start an?', your first, 'see (?:what|who) (?:people|friends|others)', 'streaks?', 'follow(?:ers)?', 'friends?', invite, join, subscribe, rate, survey, feedback, install, update, upgrade, 'get the app', 'shop(?:ping)?', buy, free, '\d+ ?% off', sale, 'deals?', 'offers?', 'discounts?', 'coupons?', 'rewards?', 'gifts?', 'earn', 'win', 'promo', 'grow', boost, reach more, stand out, 'show (?:off|your best)', 'customi[sz]e', 'personali[sz]e', 'check (?:it )?out', 'go live', '^watch', listen, remix, 'stickers?', 'effects?', 'filters?', 'templates?', 'themes?', 'avatars?', 'playlists?', music, 'collections?', 'widgets?', 'recap', 'tips?', swipe, 'interests', 'drafts?']
    fr: ['essa[yi]e[rz]?', 'obt(?:iens|enez|enir)', 'nouveautés?', '(?:^|[.!] )nouve(?:au|lle)x?', voici, 'est (?:là|arrivée?)', 'ne manque\w*', 'découvr\w+', 'explore[rz]', 'regarde[rz]? (?:sur|plus|sans)', 'profite[rz]?', 'aime[sz]', 'fête[rz]?', 'crée[rz]?', 'partage[rz]?', 'enregistre[rz]?', 'ajoute[rz]?(?! \w+ numéro)', 'active[rz]', 'autorise[rz]?', 'suivre', 'ami(?:\(e\))?s', proches, 'invite[rz]', 'rejoi\w+', 'abonn\w+', 'note[rz]', sondage, 'installe[rz]', 'm\w+ à jour', 'achete[rz]', boutique, 'gratuit(?:e|s|ement)?', 'offerts?', 'offres?', 'réductions?', 'cadeaux?', 'récompenses?', 'gagne[rz]?', 'démarque\w*', plus de personnes, 'personnalise[rz]?', 'écoute[rz]?', 'effets?', 'filtres?', 'modèles?', 'thèmes?', musique, 'brouillons?']
    de: ['(?:aus)?probier\w*', 'testen?', 'hol dir', 'erhalte', 'benachrichtigungen[^.]{0,30} erhalten', '(?:^|[.!] )neue?[rs]?', 'neuigkeiten', '(?:ist|sind) da', 'verpass\w*', 'entdecke\w*', 'genieße\w*', gefällt dir, 'feiere?', 'erstelle\w*', 'teilen?', 'speicher[en]', '(?<!nummer )hinzufügen', aktivieren, aktiviere, einschalten, erlauben?, zulassen, folgen?, 'freunde\w*', einladen, mitmachen, abonnieren, 'bewerte\w*', umfrage, installieren, aktualisieren, kaufen, 'kostenlos\w*', gratis, 'angebote?', 'rabatt\w*', 'gutschein\w*', 'geschenke?', 'verdiene\w*', 'gewinne\w*', erreiche, 'personalisier\w+', 'effekte?', 'vorlagen?', musik, 'sammlung\w*', 'entw[uü]rfe?']
    es: ['prueba(?! que| de)', probar, pruébalo, consigue, obtén, 'novedad(?:es)?', '(?:^|[.!] )¡?nuev[oa]s?', presentamos, ya está aquí, no te pierdas, descubre, explora, '(?:sube|mira|publica) v[ií]deos', 'disfruta\w*', te gusta, celebra, 'crear?', comparte, compartir, 'guardar?', '(?:añad(?:e|ir)|agregar?)(?! \w+ (?:número|teléfono))', 'activar?', permitir, sigue a, seguidores, amigos, 'invitar?', únete, 'suscr\w+', 'valorar?', 'calificar?', encuesta, 'instalar?', 'actualizar?', 'comprar?', tienda, 'gratuit[oa]', 'ofertas?', 'descuentos?', 'regalos?', 'recompensas?', gana, destaca, más personas, 'personalizar?', escucha, 'efectos?', 'plantillas?', 'colecci(?:ón|ones)', 'borrador(?:es)?']

# What an app sells under such words is no hint, and raises no doubt.
products:
  feature:
    en: ['selfie (?:stickers?|filters?|effects?)', 'face (?:filters?|effects?)', '(?:music|sounds|playlists?) for sleep', '(?:promo|discount|QR|invite|referral) codes?', closed captions, 'sign up (?:for|to) (?:the |our )?(?:\w+ ){1,3}(?:program|programme|newsletter)']
    fr: ['(?:stickers?|filtres?|effets?) (?:de )?selfie', 'musique pour dormir', 'pauses? (?:publicitaires?|pub)', 'codes? (?:promo|QR)', '\d+ ans d(?:e tiktok|e youtube|.instagram)']
    de: ['selfie-(?:sticker|filter|effekte?)', 'musik zum schlafen', 'werbepausen?', '(?:rabatt|gutschein|QR-)codes?', '\d+ jahre (?:tiktok|youtube|instagram)']
    es: ['(?:stickers?|filtros?|efectos?) (?:de|para) selfie?s?', 'música para dormir', 'pausas? publicitarias?', 'códigos? (?:promocional\w*|QR|de descuento)', '\d+ años de (?:tiktok|youtube|instagram)']
  badge:
    en: ['(?:sign up (?:for|to) )?meta verified', get verified, 'verifi(?:ed|cation) (?:badges?|check ?marks?)']
    fr: ['inscri\S+ à meta verified', 'badges? (?:vérifiés?|de vérification)']
    de: ['für meta verified (?:registrieren|anmelden)', 'verifizierungs(?:abzeichen|symbol)', 'verifizierte[mns]? abzeichen']
    es: ['regístrate \w+ meta verified', 'insignias? (?:de verificación|verificadas?|de cuenta verificada)']
