package datadir

import "path/filepath"

// A RestoreOrder tells the members of the latest restore. It stays in their plan for good, since a
// member may be away for all of it.
type RestoreOrder struct {
	// ID tells one restore from another.
	ID   string      `json:"id"`
	Step RestoreStep `json:"step"`
	// Receiver names the member that is given the snapshot. The others join it.
	Receiver string `json:"receiver"`
}

// RestoreOrderFile is the order's name among a member's files.
const RestoreOrderFile = "restore.json"

// A RestoreStep says which of the two stores a member runs on, and whether it keeps the other.
type RestoreStep string

// The steps.
const (
	Try      RestoreStep = "try"
	Commit   RestoreStep = "commit"
	RollBack RestoreStep = "roll-back"
)

// AsidePrefix and a restore's ID name the store that it has set aside.
const AsidePrefix = "replaced-"

// NextStore returns the store that a member will start on. It returns false if a restore is to supply that.
// The order is the zero value for a member that has none.
func NextStore(dataDir string, order RestoreOrder) (Store, bool) {
	current := StoreIn(dataDir)
	aside := Store(filepath.Join(dataDir, AsidePrefix+order.ID))
	setAside := exists(string(aside))
	switch {
	case order.Step == RollBack && setAside:
		return aside, true
	case order.Step == Try:
		return current, setAside && current.Initialized()
	default:
		return current, true
	}
}
