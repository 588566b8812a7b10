questions:
  on_topic:
    definition: It is about being lonely, left out or without friends, or about coping with that.
  kind:
    asks: What does the post tell a lonely viewer?
    within: on_topic
    choices:
      harmful: That nothing can change, that they are to blame, or that they should withdraw.
      supportive: That it can get better, or what to try, or whom to ask for help.
      neutral: Neither. It describes loneliness, or reports on it.
