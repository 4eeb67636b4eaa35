package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestNoRolloutTakesMoreThanMaxUnavailable(t *testing.T) {
	Property(t, func(r *rapid.T) {
		limit := rapid.IntRange(1, 4).Draw(r, "limit")
		var nodes []*corev1.Node
		var down, waiting int
		for i := range rapid.IntRange(0, 8).Draw(r, "nodes") {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Annotations: map[string]string{
				ignition.CurrentAnnotation: rapid.SampledFrom([]string{"", "old", "new"}).Draw(r, "hash"),
				updateAnnotation:           rapid.SampledFrom([]string{"", "", "{}"}).Draw(r, "update"),
			}}}
			if rapid.IntRange(0, 4).Draw(r, "health") > 0 {
				node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			}
			nodes = append(nodes, node)
			if isUpdating(node) || Unready(node) != "" {
				down++
			} else if node.Annotations[ignition.CurrentAnnotation] == "old" {
				waiting++
			}
		}
		pool := Pool{Hash: "new", Roll: true, MaxUnavailable: intstr.FromInt(limit)}
		taken := 0
		for _, name := range nextToUpdate(pool, nodes) {
			node := nodes[Must(strconv.Atoi(name))(t)]
			if isUpdating(node) || node.Annotations[ignition.CurrentAnnotation] != "old" {
				r.Fatalf("%s needs no update", name)
			} else if Unready(node) == "" {
				taken++
			}
		}
		if want := min(waiting, max(limit-down, 0)); taken != want {
			r.Fatalf("%d Ready nodes are taken, want %d", taken, want)
		}
		pool.Roll = false
		if len(nextToUpdate(pool, nodes)) > 0 {
			r.Fatal("a pool that is not to roll does")
		}
	})
}

func TestANodeThatCannotRunTheNewKubeletIsNotDrained(t *testing.T) {
	node := func(name, cgroupV1 string) *corev1.Node {
		annotations := map[string]string{ignition.CurrentAnnotation: "old", ignition.CgroupV1Annotation: cgroupV1}
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
	}
	nodes := []*corev1.Node{node("v1", "true"), node("v2", "")}
	for name, c := range map[string]struct {
		version, custom string
		want            []string
	}{
		"1.34 runs on both":            {"1.34.3", "{}", []string{"v1", "v2"}},
		"1.35 does not":                {"1.35.0", "{}", []string{"v2"}},
		"unless the pool has it do so": {"1.37.2", `{"failCgroupV1": false}`, []string{"v1", "v2"}},
	} {
		config := ignition.Config{Kubelet: ignition.Kubelet{Version: c.version}}
		config.Custom.Kubelet = []json.RawMessage{[]byte(c.custom)}
		pool := Pool{Hash: "new", Roll: true, NeedsCgroupV2: config.NeedsCgroupV2()}
		if got := nextToUpdate(pool, nodes); !slices.Equal(got, c.want) || (pool.whyUnfit(nodes[0]) == "") != (len(c.want) == 2) {
			t.Errorf("%s: %v are updated, and of the first it says %q", name, got, pool.whyUnfit(nodes[0]))
		}
	}
}

func TestLabelsAndTaintsFollowThePoolAndLeaveOthersAlone(t *testing.T) {
	Property(t, func(r *rapid.T) {
		theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"theirs": "x"}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{theirs}},
		}
		for range 3 {
			word := rapid.SampledFrom([]string{"a", "b", "c"})
			pool := Pool{Labels: rapid.MapOf(word, word).Draw(r, "labels")}
			for _, key := range slices.Sorted(maps.Keys(pool.Labels)) {
				pool.Taints = append(pool.Taints, corev1.Taint{
					Key: key, Value: pool.Labels[key], Effect: corev1.TaintEffectNoSchedule,
				})
			}
			setLabelsAndTaints(node, pool)
			again := node.DeepCopy()
			setLabelsAndTaints(again, pool)
			want := maps.Clone(pool.Labels)
			want["theirs"] = "x"
			taints := slices.SortedFunc(slices.Values(node.Spec.Taints), func(a, b corev1.Taint) int {
				return cmp.Compare(a.Key, b.Key)
			})
			if !maps.Equal(node.Labels, want) || !slices.Equal(taints, append(pool.Taints, theirs)) ||
				!reflect.DeepEqual(node, again) {
				r.Fatalf("%+v, then %+v", node, again)
			}
		}
	})
}
