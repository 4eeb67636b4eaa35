package nodegroup

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/test/framework"
)

func TestAWishStaysInBoundsAndGivesUpOnlyDrainedMachines(t *testing.T) {
	framework.Property(t, func(t *rapid.T) {
		group := Group{Min: rapid.IntRange(0, 3).Draw(t, "min")}
		group.Max = rapid.IntRange(group.Min, 6).Draw(t, "max")
		group.Size = rapid.IntRange(group.Min, group.Max).Draw(t, "size")
		var shown []object
		var drained []string
		for i := range group.Size {
			var o object
			o.Name = fmt.Sprint("machine-", i)
			if rapid.Bool().Draw(t, "drained") {
				o.Annotations = map[string]string{deleteAnnotation: "now"}
				drained = append(drained, o.Name)
			}
			group.Machines, shown = append(group.Machines, Machine{Name: o.Name}), append(shown, o)
		}
		replicas := rapid.IntRange(-1, 100).Draw(t, "replicas")
		wish := group.wish(replicas, shown)
		least := max(group.Min, group.Size-len(drained))
		if wish.Size < least || wish.Size > group.Max || !slices.Equal(wish.Unwanted, drained) {
			t.Fatalf("%+v with %d replicas and %q drained: %+v", group, replicas, drained, wish)
		}
		if replicas >= least && replicas <= group.Max && wish.Size != replicas {
			t.Fatalf("%d replicas were possible, and the size is %d", replicas, wish.Size)
		}
	})
}
