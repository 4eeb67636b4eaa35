package kube

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/runtime"
)

func TestDataIsLostOnlyIfEveryMemberSaysSo(t *testing.T) {
	member := func(ready bool, message string) corev1.Pod {
		last := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: message}}
		status := corev1.ContainerStatus{Ready: ready, LastTerminationState: last}
		return corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}}
	}
	lost, recovered := member(false, datadir.NeverEmpty), member(true, datadir.NeverEmpty)
	for name, tc := range map[string]struct {
		members []corev1.Pod
		want    error
	}{
		"a sleeping cluster has no member":   {nil, nil},
		"the only member refuses its volume": {[]corev1.Pod{lost}, runtime.ErrDataLost},
		"its files were put back":            {[]corev1.Pod{recovered}, nil},
		"one of three may still have it":     {[]corev1.Pod{lost, member(false, "a bad flag"), lost}, nil},
		"all three refuse theirs":            {[]corev1.Pod{lost, lost, lost}, runtime.ErrDataLost},
	} {
		t.Run(name, func(t *testing.T) {
			if err := dataLostIn(tc.members); !errors.Is(err, tc.want) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}
