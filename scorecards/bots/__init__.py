"""Computer opponents. Pure: a position goes in, and a step comes out. `Table` takes the step."""
