package splice

// NewBudgetFor returns one with room for that many connections.
func NewBudgetFor(connections int) *Budget { return newBudget(connections * perConnection) }
