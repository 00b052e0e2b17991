"""The parts of the pytest plugin.

An engine runs in a worker process, which imports its modules afresh. To give it the test's state:

1. `baseline` notes what each module held when its import ended.
2. `reach` finds what the engine can read, and how that differs now.
3. `choice` sets the engine's own caches aside, with `authors` to tell who writes a name.
4. `parcel` packs the engine and the other changes, with `pickling`.
5. `workers` keeps one worker for each state, and there `loading` makes the same changes.
"""
