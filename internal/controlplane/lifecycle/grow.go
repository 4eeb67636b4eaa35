package lifecycle

import "github.com/hangar-project/hangar/api/hypershift/v1beta1"

// growing takes a control plane from one replica to three. It is never undone: etcd's members are added one by one, and
// it keeps its quorum wherever that stops.
type growing struct{}

func (growing) name() v1beta1.Operation { return v1beta1.OperationGrow }

// trackAvailability takes the spec's policy where no member has to be added.
func (c *ControlPlane) trackAvailability() {
	if c.Availability == "" || !c.Used {
		c.Availability = c.Wanted.Spec.ControllerAvailabilityPolicy
	}
}

func (growing) wanted(c *ControlPlane) bool {
	return c.Availability != c.Wanted.Spec.ControllerAvailabilityPolicy && !c.resting()
}

func (growing) underway(c *ControlPlane) bool { return c.Growing }

func (growing) yields(*ControlPlane, operation) bool { return true }

func (growing) begin(c *ControlPlane) error {
	c.Availability = c.Wanted.Spec.ControllerAvailabilityPolicy
	c.Growing = true
	return nil
}

func (growing) shape(*ControlPlane, *Shape) {}

func (growing) task(*ControlPlane, Observed) Task { return Task{} }

func (growing) advance(c *ControlPlane, seen Observed) error {
	ownEtcd := c.Wanted.Spec.Etcd.Unmanaged != nil
	if ownEtcd || seen.Component(v1beta1.Etcd).State == v1beta1.ComponentReady {
		c.Growing = false
	}
	return nil
}

func (op growing) report(c *ControlPlane, _ Observed) Report {
	switch {
	case c.Growing:
		return Report{Progress: Note{v1beta1.ReasonGrowing, "adding etcd's members"}}
	case op.wanted(c):
		return Report{Progress: Note{v1beta1.ReasonGrowing, "the further replicas wait for what is under way"}}
	}
	return Report{}
}
