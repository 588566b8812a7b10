"""Everything that touches a phone, Ray or a run folder. Users reach it through `feedaudit`."""
