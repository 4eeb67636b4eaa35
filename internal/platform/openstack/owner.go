package openstack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/internal/platform"
)

// An owner is a cluster or one of its pools. What it has made bears its mark, as a tag and as a word
// of the description: Neutron takes tags only in a second call, which a crash can prevent.
type owner struct {
	// marks has the cluster's, and then the pool's.
	marks []string
	// who is for people, and tags are the spec's.
	who  string
	tags []string
}

func ownerOf(c platform.Cluster) owner {
	// A cluster that is restored elsewhere keeps all four, and so finds its machines.
	mark := cmp.Or(c.Made.Tag, ownTagPrefix+platform.Digest(c.Namespace, c.Name, c.InfraID, c.ClusterID)[:12])
	return owner{marks: []string{mark}, who: "the cluster " + c.Namespace + "/" + c.Name, tags: c.Spec.OpenStack.Tags}
}

func (o owner) pool(name string) owner {
	return owner{
		marks: []string{o.mark(), o.poolPrefix() + platform.Digest(name)[:8]},
		who:   "the pool " + name + " of " + o.who,
		tags:  o.tags,
	}
}

func (o owner) mark() string       { return o.marks[len(o.marks)-1] }
func (o owner) poolPrefix() string { return o.marks[0] + "-pool-" }
func (o owner) allTags() []string  { return slices.Concat(o.marks, o.tags) }

// sign ends a text with the marks, within the 255 characters that names and descriptions may have.
func (o owner) sign(text string) string {
	return fmt.Sprintf("%.190s %s", cmp.Or(text, "Made by Hangar for "+o.who), strings.Join(o.marks, " "))
}

// signed takes only the very end of a text that sign wrote, so that one which mentions a mark is not enough.
func (o owner) signed(text string) bool {
	words := strings.Fields(text)
	last := len(words) - 1
	return last > 0 && (words[last] == o.mark() || words[last-1] == o.mark() && strings.HasPrefix(words[last], o.poolPrefix()))
}

// A head is what all of Neutron's resources have.
type head struct {
	id, name, description string
	tags                  []string
	created               time.Time
}

// has is also true of a cluster and what one of its pools has made.
func (o owner) has(h head) bool { return slices.Contains(h.tags, o.mark()) || o.signed(h.description) }
