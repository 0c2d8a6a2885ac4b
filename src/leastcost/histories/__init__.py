"""`data.entities`: what each row could know of its entities' past. Training and scoring both ask here.

`candidates` proposes aggregates, `events` gathers the past, `windows` works them out, `columns` joins them.
"""
