package registry

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A MirrorRule sends pulls from one source to other places first.
type MirrorRule struct {
	// Source is HOST[:PORT][/PATH] or *.DOMAIN.
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors,omitempty"`
	// ByDigest and ByTag say which references the rule is for.
	ByDigest bool `json:"byDigest,omitempty"`
	ByTag    bool `json:"byTag,omitempty"`
	// NeverContactSource blocks the source, for tags and digests alike.
	NeverContactSource bool `json:"neverContactSource,omitempty"`
}

var (
	prefixPattern   = regexp.MustCompile(`^` + hostSyntax + pathSyntax + `*$`)
	wildcardPattern = regexp.MustCompile(`^\*(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)+$`)
)

// Validate checks the syntax of the source and the mirrors.
func (r MirrorRule) Validate() error {
	if !prefixPattern.MatchString(r.Source) && !wildcardPattern.MatchString(r.Source) {
		return fmt.Errorf("source %q is malformed\n  write HOST[:PORT][/PATH] or *.DOMAIN, with no scheme, tag or digest",
			r.Source)
	}
	for _, m := range r.Mirrors {
		if !prefixPattern.MatchString(m) {
			return fmt.Errorf("mirror %q is malformed\n  write HOST[:PORT][/PATH], with no scheme, wildcard, tag or digest", m)
		}
	}
	return nil
}

// Mirrors are rules that work together as they do on an OpenShift node.
type Mirrors []MirrorRule

// Locations returns where to look for an image, in order. It is empty if the source is blocked and
// has no mirror for this kind of reference.
func (m Mirrors) Locations(ref Ref) []Ref {
	if ref.Layout != "" {
		return []Ref{ref}
	}
	var source, prefix string
	for _, rule := range m {
		// A tie can only be between a wildcard and a plain source; the plain one sorts later and wins.
		longer := len(rule.Source) > len(source) || len(rule.Source) == len(source) && rule.Source > source
		if matched := rule.match(ref); matched != "" && longer {
			source, prefix = rule.Source, matched
		}
	}
	var lists [][]string
	blocked := false
	for _, rule := range m {
		if rule.Source != source || rule.match(ref) == "" {
			continue
		}
		blocked = blocked || rule.NeverContactSource
		if ref.Digest != "" && rule.ByDigest || ref.Digest == "" && rule.ByTag {
			lists = append(lists, rule.Mirrors)
		}
	}
	var places []Ref
	for _, mirror := range mergeKeepingOrder(lists) {
		place := ref
		place.Host, place.Repository, _ = strings.Cut(mirror+strings.TrimPrefix(ref.Name(), prefix), "/")
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if blocked {
		return slices.DeleteFunc(places, func(place Ref) bool { return place == ref })
	}
	if !slices.Contains(places, ref) {
		places = append(places, ref)
	}
	return places
}

// match returns the part of the image's name that the rule would replace, or "".
func (r MirrorRule) match(ref Ref) string {
	if !slices.ContainsFunc(r.Mirrors, func(mirror string) bool { return mirror != r.Source }) {
		return ""
	}
	if domain, wildcard := strings.CutPrefix(r.Source, "*"); wildcard {
		if host, _, _ := strings.Cut(ref.Host, ":"); strings.HasSuffix(host, domain) {
			return ref.Host
		}
		return ""
	}
	if strings.HasPrefix(ref.Name()+"/", r.Source+"/") {
		return r.Source
	}
	return ""
}

// mergeKeepingOrder joins lists so that each keeps its order. Ties and cycles go alphabetically.
func mergeKeepingOrder(lists [][]string) []string {
	before := map[string][]string{}
	for _, list := range lists {
		for i, item := range list {
			before[item] = append(before[item], list[:slices.Index(list[:i+1], item)]...)
		}
	}
	var merged []string
	for len(before) > 0 {
		left := slices.Sorted(maps.Keys(before))
		free := slices.IndexFunc(left, func(item string) bool {
			return !slices.ContainsFunc(before[item], func(earlier string) bool {
				_, waiting := before[earlier]
				return waiting
			})
		})
		next := left[max(free, 0)]
		merged = append(merged, next)
		delete(before, next)
	}
	return merged
}
