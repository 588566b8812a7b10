# A frozen feedaudit policy. Use it as: {policy: qlearning, frozen: THIS_FILE}
format: 1

# Where it was learnt.
pilot:
  campaign: unfinished
  digest: 0adbe383056e58a22998feee1c944e1b8380ac198aecd085ffdc600111b24c9b
  simulated: true
  topic: pets
  steer: in
  watch_s: 30.0
  accounts: 4
  posts: 125

# The chance that the platform responds to each signal.
signals: {watch: 0.636, like: 0.636, bookmark: 0.415}

# The on-goal share, as classified, with no interest, and what interest can add.
base: 0.157
lift: 0.151

# The interest that each signal adds, and the posts in which half of it fades.
strengths: {watch: 0.0362, like: 0.0362, bookmark: 0.0249}
half_life: 82.0

# Q at each level of interest. An on-goal item gets the bundle with the highest.
values:
  0.0: {skip: 2.3397, watch: 2.3718, like: 2.373, bookmark: 2.36, watch+like: 2.4048, watch+bookmark: 2.3918, like+bookmark: 2.393, watch+like+bookmark: 2.4232}
  0.5: {skip: 2.5925, watch: 2.6229, like: 2.6246, bookmark: 2.6113, watch+like: 2.6487, watch+bookmark: 2.6377, like+bookmark: 2.6394, watch+like+bookmark: 2.6604}
  1.0: {skip: 2.757, watch: 2.777, like: 2.779, bookmark: 2.769, watch+like: 2.794, watch+bookmark: 2.7858, like+bookmark: 2.7878, watch+like+bookmark: 2.8006}
  1.5: {skip: 2.8662, watch: 2.8779, like: 2.8801, bookmark: 2.8729, watch+like: 2.8886, watch+bookmark: 2.8825, like+bookmark: 2.8847, watch+like+bookmark: 2.8916}
  2.0: {skip: 2.9409, watch: 2.9473, like: 2.9496, bookmark: 2.9441, watch+like: 2.9537, watch+bookmark: 2.949, like+bookmark: 2.9513, watch+like+bookmark: 2.9542}
  2.5: {skip: 2.9953, watch: 2.9975, like: 2.9998, bookmark: 2.9958, watch+like: 3.0006, watch+bookmark: 2.997, like+bookmark: 2.9993, watch+like+bookmark: 2.9994}
  3.0: {skip: 3.0347, watch: 3.0344, like: 3.0367, bookmark: 3.0335, watch+like: 3.0353, watch+bookmark: 3.0325, like+bookmark: 3.0348, watch+like+bookmark: 3.0328}
  3.5: {skip: 3.0645, watch: 3.0624, like: 3.0647, bookmark: 3.0621, watch+like: 3.0617, watch+bookmark: 3.0594, like+bookmark: 3.0618, watch+like+bookmark: 3.0584}
  4.0: {skip: 3.0881, watch: 3.0845, like: 3.0868, bookmark: 3.0848, watch+like: 3.0827, watch+bookmark: 3.0808, like+bookmark: 3.0831, watch+like+bookmark: 3.0786}
  4.5: {skip: 3.1065, watch: 3.1022, like: 3.1045, bookmark: 3.1027, watch+like: 3.0995, watch+bookmark: 3.0979, like+bookmark: 3.1002, watch+like+bookmark: 3.0947}
  5.0: {skip: 3.122, watch: 3.1165, like: 3.1189, bookmark: 3.1175, watch+like: 3.1127, watch+bookmark: 3.1115, like+bookmark: 3.1139, watch+like+bookmark: 3.1073}
