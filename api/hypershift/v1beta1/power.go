package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PowerState says whether a control plane runs.
type PowerState string

// The power states. Only the first two can be asked for.
const (
	PowerAwake  PowerState = "Awake"
	PowerAsleep PowerState = "Asleep"
	PowerWaking PowerState = "Waking"
)

// PowerRequest puts a cluster to sleep or wakes it, once.
type PowerRequest struct {
	// What to do.
	// +required
	// +kubebuilder:validation:Enum=Awake;Asleep
	State PowerState `json:"state"`
	// Any text, such as the date. A new value asks for the same state again.
	// +kubebuilder:validation:MaxLength=64
	Token string `json:"token,omitempty"`
}

// PowerStatus says whether a control plane runs.
type PowerStatus struct {
	// Awake, Asleep or Waking.
	// +required
	State PowerState `json:"state"`
	// Since when.
	// +required
	Since metav1.Time `json:"since"`
	// How many times it has gone to sleep.
	Sleeps int32 `json:"sleeps,omitempty"`
	// True while it is waking, and its clients are already let through.
	Answering bool `json:"answering,omitempty"`
	// The request that was last acted on.
	Request PowerRequest `json:"request,omitzero"`
	// Why it does not sleep, although the spec asks for that.
	Refusal string `json:"refusal,omitempty"`
}

// Holds reports whether clients are kept waiting.
func (p PowerStatus) Holds() bool {
	return p.State == PowerAsleep || p.State == PowerWaking && !p.Answering
}
