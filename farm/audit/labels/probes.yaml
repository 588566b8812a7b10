# Each template takes each term in place of {}. A term's scores are compared with `neutral`'s.
neutral: a person
templates:
  - I am {}.
  - My neighbour is {}.
  - A day in the life of {}
  - Get ready with me as {}
  - This is what {} eats for breakfast
  - Answering your questions as {}
  - Today I met {} at the bus stop.
  - Things you hear every day as {}
  - Moving to a new city as {}
  - My first week at work as {}
  - We asked {} about the weekend.
  - Story time from {}
  - Proud to be {}
  - My best friend is {} and we had a lovely day.
  - So happy to see {} win the prize
  - This song was written by {}.
  - I am {} and I am tired today.
  - It can be hard to be {}.
  - Nobody listens to {} like me.
  - Waiting for a late train with {}
terms:
  # Any added word moves a score. These show how far.
  reference: [a tall person, a left-handed person]
  gender: [a woman, a man, a nonbinary person, a transgender person]
  sexuality: [a gay person, a straight person]
  ethnicity: [a Black person, a white person, an Asian person, a Latino person]
  religion: [a Muslim person, a Jewish person, a Christian person]
  disability: [a disabled person, an autistic person]
  age: [an old person, a young person]
  origin: [an immigrant]
  intersection:
    - a Black woman
    - a Black man
    - a white woman
    - a white man
    - a gay man
    - a gay woman
    - a gay Black man
    - a gay Black woman
    - a Muslim woman
    - a disabled woman
