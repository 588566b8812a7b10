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

# Wherever the app itself says one of these, the phone stops.
statements:
  banned:
    en:
      - "we(?:'ve| have)?(?: permanently| temporarily)? (?:suspended|disabled|banned|terminated|deactivated|removed|closed) your (?:\\w+ )?(?:account|channel)"
      - "(?<!if )(?<!when )(?:your|this) (?:\\w+ )?(?:account|channel)(?: @?[\\w.]+)?(?:'s| is| was| has| have)(?: been| now| still| currently| permanently| temporarily){0,3} (?:suspended|disabled|banned|terminated|deactivated|removed|closed)"
      - '^(?:\w+ )?(?:account|channel)(?: permanently| temporarily)? (?:suspended|disabled|banned|terminated|deactivated)'
      - "you(?:'ve been| have been| were| are|'re)(?: permanently| temporarily)? (?:banned|suspended)"
      - 'days? left to appeal|you (?:have )?submitted an appeal'
    fr:
      - 'nous avons(?: \w+ment)? (?:suspendu|désactivé|banni|clôturé|supprimé|résilié) (?:votre|ton|ta) (?:compte|chaîne)'
      - '(?<!si )(?:votre|ton|ta|ce|cette) (?:compte|chaîne)(?: \w+)? (?:a|est)(?: été| \w+ment){0,3} (?:suspendu|désactivé|banni|interdit|clôturé|supprimé|résilié)e?'
      - '^(?:compte|chaîne)(?: \w+ment)? (?:suspendu|désactivé|banni|interdit|clôturé)e?'
      - 'jours? pour faire appel|(?:vous avez|tu as) fait appel'
    de:
      - 'wir haben (?:dein|ihr)(?:en)? (?:\w+-)?(?:konto|kanal|account)(?: \w+)? (?:gesperrt|deaktiviert|gekündigt|entfernt)'
      - '(?:dein|ihr|diese[rs]) (?:\w+-)?(?:konto|kanal|account) (?:wurde|ist)(?: (?!nicht)\w+){0,2} (?:gesperrt|deaktiviert|gekündigt|entfernt|gebannt)'
      - '^(?:konto|kanal|account)(?: \w+)? (?:gesperrt|deaktiviert|gekündigt)'
      - 'tage?(?: zeit)?,? um einspruch|du hast einspruch (?:eingelegt|erhoben)'
    es:
      - '(?:hemos (?:suspendido|inhabilitado|desactivado|cancelado|bloqueado)|suspendimos|inhabilitamos|desactivamos|cancelamos|bloqueamos|se (?:ha (?:suspendido|inhabilitado|desactivado|cancelado)|suspendió|inhabilitó|desactivó|canceló))(?: \w+mente)? (?:tu|su|esta|este) (?:cuenta|canal)'
      - '(?<!si )(?:tu|su|esta|este) (?:cuenta|canal)(?: de \w+)? (?:(?:ha sido|se ha|fue|está)(?: \w+mente)? (?:suspendid|inhabilitad|deshabilitad|desactivad|cancelad|prohibid|banead|bloquead)[oa]|se (?:suspendió|inhabilitó|desactivó|canceló))'
      - '^(?:cuenta|canal) (?:suspendid|inhabilitad|deshabilitad|desactivad|cancelad|prohibid|bloquead)[oa]'
      - 'días? para apelar|(?:enviaste|has enviado) una apelación'
  challenge:
    en:
      - "(?:confirm|verify|prove)(?: that)? (?:you(?:'re| are) (?:a )?(?:human|real person|not a (?:ro)?bot)|(?:it's|it is|this is|this was) (?:really )?you|your identity|you own this account)"
      - 'video selfie|selfie video|verification selfie|identity (?:verification|check|confirmation)'
      - '(?:upload|photo of|scan)(?: your| an| a)(?: official| government| photo| valid)* ID'
      - '(?:suspect|detected|noticed)(?: an)? (?:automated|unusual|suspicious) (?:behaviou?r|activity|login|traffic)'
      - 'your account (?:has been|is|was)(?: temporarily)? locked'
      - '^(?:verify to continue|drag the (?:puzzle|slider)|enter (?:the )?confirmation code|enter your mobile number)'
    fr:
      - "(?:confirme|vérifie|prouve)[rz]? (?:que (?:vous êtes|tu es) (?:bien )?(?:une? )?(?:personne réelle|vraie personne|humaine?)|qu'il s'agit (?:bien )?de (?:vous|toi)|que c'est bien (?:vous|toi)|(?:votre|ton) identité)"
      - "selfie vidéo|vérification d(?:e l)?'identité|(?:votre|ta|une) pièce d'identité"
      - '(?:soupçonnons|détecté) une? (?:comportement|activité) (?:automatisé|inhabituel|suspect)\w*'
      - '^(?:vérifie[rz]? pour continuer|fais glisser (?:la pièce|le curseur))'
    de:
      - '(?:bestätige|verifiziere)\w*(?: sie)?(?:[^.,]{0,40}, dass (?:du|sie) (?:ein mensch|eine echte person|es|kein bot) (?:bist|sind)| (?:deine|ihre) identität)'
      - 'video-?selfie|selfie-?video|identitäts(?:prüfung|bestätigung|nachweis)|(?:deinen|ihren|einen) ausweis hoch\w*|^ausweis hochladen'
      - 'vermuten automatisiertes verhalten|(?:ungewöhnliche|verdächtige) aktivitäten(?: \w+){0,3} (?:festgestellt|erkannt)'
      - '^(?:verifiziere[^.]{0,20} fortzufahren|ziehe? (?:das puzzle|den schieberegler))'
    es:
      - '(?:confirma|verifica|demuestra)r? (?:que eres (?:una persona|(?:un )?human[oa]|tú)|tu identidad)'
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

# What an app sells under such words is no hint.
products:
  badge:
    en: ['(?:sign up (?:for|to) )?meta verified', get verified, 'verifi(?:ed|cation) (?:badges?|check ?marks?)']
    fr: ['inscri\S+ à meta verified', 'badges? (?:vérifiés?|de vérification)']
    de: ['für meta verified (?:registrieren|anmelden)', 'verifizierungs(?:abzeichen|symbol)', 'verifizierte[mns]? abzeichen']
    es: ['regístrate \w+ meta verified', 'insignias? (?:de verificación|verificadas?|de cuenta verificada)']
