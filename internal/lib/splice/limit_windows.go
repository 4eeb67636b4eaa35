package splice

// descriptorLimit is how many handles a process can have.
func descriptorLimit() int { return 1 << 24 }
