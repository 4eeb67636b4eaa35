package registry

// Settings are a management side's own. They keep apart what different flags gave, so that each can be replaced alone.
type Settings struct {
	Options
	Overrides Mirrors `json:"overrides,omitempty"`
}

// All joins them.
func (s Settings) All() Options {
	return s.With(Options{Mirrors: s.Overrides})
}
