# Regular expressions, in any case. A button declines if one under `decline` is its whole text.
# A prompt in which any of the others is found waits for a person. They are wide on purpose: a
# needless wait costs minutes, and a dismissed challenge or limit breaks the audit's rules.
# "Not now" and "Pas maintenant" are from real screens. The rest are model-written.
decline:
  en: [not now, 'no,? thanks', 'no,? thank you', maybe later, later, remind me later, "don't allow", deny, skip for now]
  fr: [pas maintenant, 'non,? merci', '(?:peut-être )?plus tard', ne pas autoriser, refuser]
  de: ['nicht jetzt', 'jetzt nicht', 'nein,? danke', '(?:vielleicht )?später', 'nicht (?:erlauben|zulassen)', ablehnen]
  es: [ahora no, 'no,? gracias', '(?:quizás? |tal vez )?más tarde', no permitir, denegar]
age_check:
  en: [age, ages, 'birth ?(?:day|date)', date of birth, were you born, how old, years old, old enough, '(?:over|under|at least) (?:13|16|18|21)', '1[368] ?(?:\+|or (?:older|over))', adult, 'minors?', 'parent(?:al)?', guardian]
  fr: [âge, naissance, anniversaire, '\d+ ans', 'majeure?', 'mineure?s?', 'parent(?:al)?']
  de: ['alter(?:s\w+)?', 'geburts\w+', wie alt, '\d+ jahre', volljährig, 'minderjährig\w*', eltern]
  es: [edad, nacimiento, cumpleaños, 'años']
challenge:
  en: ['verif\w+', captcha, puzzle, slider, 'ro?bot', human, real person, "(?:it's|it is|that's|this was) (?:really )?you", identity, suspicious, unusual, automated, 'security (?:check|code)', 'enter (?:the|your) (?:\S+ )?code', suspended, banned, locked, 'violat\w+']
  fr: ['vérifi\w+', 'personne réelle', 'humaine?', identité, 'bien de (?:vous|toi)', 'suspect\w*', 'inhabituel\w*', 'automatisé\w*', 'suspendue?', 'bannie?', 'contrôle de sécurité']
  de: ['verifiz\w+', 'sicherheits(?:prüfung|check|code)', mensch, roboter, identität, dass du es bist, 'verdächtig\w*', 'ungewöhnlich\w*', 'automatisiert\w*', gesperrt]
  es: ['verif[ií]\w+', 'human[oa]', persona real, identidad, que eres tú, 'sospechos\w+', inusual, 'automatizad\w+', 'suspendid[oa]', control de seguridad]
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
