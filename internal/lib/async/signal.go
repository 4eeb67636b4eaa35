package async

// A Signal wakes one goroutine. Any number of notifications before it looks count as one.
type Signal chan struct{}

// NewSignal returns one that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
