package machines

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A Policy is how many machines a pool has, and when one is replaced.
type Policy struct {
	Min, Max int
	// Roll replaces outdated machines, at the pace of Surge and Unavailable.
	Roll               bool
	Surge, Unavailable intstr.IntOrString
	Repair             bool
	// JoinTimeout and UnhealthyTimeout are how long a server may be no node, and a node not Ready.
	JoinTimeout, UnhealthyTimeout time.Duration
}

// PolicyOf fills in the defaults.
func PolicyOf(spec *v1beta1.NodePoolSpec) Policy {
	p := Policy{
		Min:              int(spec.Expected()),
		Max:              int(spec.Expected()),
		Roll:             spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace,
		Surge:            intstr.FromInt32(1),
		Repair:           spec.Management.AutoRepair,
		JoinTimeout:      20 * time.Minute,
		UnhealthyTimeout: 8 * time.Minute,
	}
	if spec.AutoScaling != nil {
		p.Max = int(spec.AutoScaling.Max)
	}
	if timeout := spec.Hangar.JoinTimeout; timeout != nil {
		p.JoinTimeout = timeout.Duration
	}
	if timeout := spec.Hangar.UnhealthyTimeout; timeout != nil {
		p.UnhealthyTimeout = timeout.Duration
	}
	replace := spec.Management.Replace
	if replace == nil {
		return p
	}
	if replace.Strategy == "OnDelete" {
		p.Roll = false
	}
	if pace := replace.RollingUpdate; pace != nil && pace.MaxSurge != nil {
		p.Surge = *pace.MaxSurge
	}
	if pace := replace.RollingUpdate; pace != nil && pace.MaxUnavailable != nil {
		p.Unavailable = *pace.MaxUnavailable
	}
	return p
}

// SizeFor is how many machines a pool is to have. Between the bounds of autoScaling it keeps the size that it had,
// which is nil if that is not on record.
func (p Policy) SizeFor(last *int32, machines []Machine) int {
	size := count(machines, func(m Machine) bool { return !m.Deleting })
	if last != nil {
		size = int(*last)
	}
	return min(max(size, p.Min), p.Max)
}

func (p Policy) pace(size int) (surge, unavailable int) {
	surge, _ = intstr.GetScaledValueFromIntOrPercent(&p.Surge, size, true) // the spec has been validated
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&p.Unavailable, size, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

// Abandoned reports whether a pool's Machines go without touching their servers. That is so when nothing is left to
// reach the platform with, when the user asks for it, and when the cluster's own deletion is about to remove them all.
// The cluster and the pool are nil if they do not exist.
func Abandoned(cluster *v1beta1.HostedCluster, pool *v1beta1.NodePool) bool {
	switch {
	case cluster == nil:
		return true
	case pool == nil:
		return cluster.DeletionTimestamp != nil
	case pool.DeletionTimestamp == nil:
		return false
	}
	return cluster.DeletionTimestamp != nil || pool.Annotations[v1beta1.KeepInfrastructureAnnotation] == "true"
}
