package registry_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
)

var digest = "@sha256:" + strings.Repeat("a", 64)

func byDigest(source string, mirrors ...string) registry.MirrorRule {
	return registry.MirrorRule{Source: source, Mirrors: mirrors, ByDigest: true}
}

func names(refs []registry.Ref) (all []string) {
	for _, ref := range refs {
		all = append(all, ref.Name())
	}
	return all
}

func TestMirrorsFollowTheNodesRules(t *testing.T) {
	never := byDigest("s.io", "m.io")
	never.NeverContactSource = true
	for name, tc := range map[string]struct {
		rules registry.Mirrors
		image string
		want  string
	}{
		"the prefix is replaced, and the source comes last": {registry.Mirrors{byDigest("s.io/a", "m.io/x", "n.io")}, "s.io/a/b" + digest, "m.io/x/b n.io/b s.io/a/b"},
		"a prefix ends at a slash":                          {registry.Mirrors{byDigest("s.io/a", "m.io")}, "s.io/ab" + digest, "s.io/ab"},
		"a host does not match that host with a port":       {registry.Mirrors{byDigest("s.io", "m.io")}, "s.io:5000/a" + digest, "s.io:5000/a"},
		"a wildcard replaces the whole host":                {registry.Mirrors{byDigest("*.s.io", "m.io/x")}, "a.b.s.io/c" + digest, "m.io/x/c a.b.s.io/c"},
		"a wildcard does not match its own domain":          {registry.Mirrors{byDigest("*.s.io", "m.io")}, "s.io/c" + digest, "s.io/c"},
		"a digest rule is not for tags":                     {registry.Mirrors{byDigest("s.io", "m.io")}, "s.io/a:1", "s.io/a"},
		"a longer tag rule hides a shorter digest rule":     {registry.Mirrors{byDigest("s.io", "m.io"), {Source: "s.io/a", Mirrors: []string{"t.io/a"}, ByTag: true}}, "s.io/a" + digest, "s.io/a"},
		"lists are merged in order":                         {registry.Mirrors{byDigest("s.io", "a.io", "c.io"), byDigest("s.io", "z.io", "a.io")}, "s.io/r" + digest, "z.io/r a.io/r c.io/r s.io/r"},
		"a cycle goes alphabetically":                       {registry.Mirrors{byDigest("s.io", "b.io", "a.io"), byDigest("s.io", "a.io", "b.io")}, "s.io/r" + digest, "a.io/r b.io/r s.io/r"},
		"a source among its mirrors keeps its place":        {registry.Mirrors{byDigest("s.io", "s.io", "m.io")}, "s.io/r" + digest, "s.io/r m.io/r"},
		"one NeverContactSource wins":                       {registry.Mirrors{byDigest("s.io", "n.io"), never}, "s.io/r" + digest, "m.io/r n.io/r"},
		"it blocks tags too":                                {registry.Mirrors{never}, "s.io/r:1", ""},
		"an entry with no other mirror is ignored whole":    {registry.Mirrors{{Source: "s.io", Mirrors: []string{"s.io"}, ByDigest: true, NeverContactSource: true}}, "s.io/r" + digest, "s.io/r"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(names(tc.rules.Locations(Must(registry.ParseRef(tc.image))(t))), " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

var (
	hosts    = []string{"s.io", "a.s.io", "s.io:5000", "t.io"}
	prefixes = rapid.Custom(func(r *rapid.T) string {
		return strings.Join(append([]string{rapid.SampledFrom(hosts).Draw(r, "host")}, rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab"}), 0, 2).Draw(r, "path")...), "/")
	})
	rules = rapid.Custom(func(r *rapid.T) registry.MirrorRule {
		byTag := rapid.Bool().Draw(r, "byTag")
		return registry.MirrorRule{
			Source:  rapid.OneOf(prefixes, rapid.Just("*.s.io")).Draw(r, "source"),
			Mirrors: rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"m1.io/x", "m2.io/x", "m3.io/x"}), 1, 3, rapid.ID).Draw(r, "mirrors"),
			ByTag:   byTag, ByDigest: !byTag, NeverContactSource: rapid.Bool().Draw(r, "never"),
		}
	})
)

func TestMirrorProperties(t *testing.T) {
	Property(t, func(r *rapid.T) {
		all := registry.Mirrors(rapid.SliceOfN(rules, 0, 12).Draw(r, "rules"))
		ref := Must(registry.ParseRef(prefixes.Draw(r, "image") + "/a" + rapid.SampledFrom([]string{":1", digest}).Draw(r, "version")))(t)
		places := all.Locations(ref)
		if shuffled := rapid.Permutation(all).Draw(r, "shuffled"); !slices.Equal(shuffled.Locations(ref), places) {
			r.Fatalf("the order of the rules matters")
		}
		// A rule applies if it does something alone, to a tag or to a digest.
		var deciding registry.Mirrors
		for _, rule := range all {
			alone := registry.Mirrors{{Source: rule.Source, Mirrors: rule.Mirrors, ByTag: true, ByDigest: true}}
			if len(alone.Locations(ref)) > 1 {
				deciding = append(deciding, rule)
			}
		}
		slices.SortFunc(deciding, func(a, b registry.MirrorRule) int {
			return 4*(len(b.Source)-len(a.Source)) + strings.Compare(b.Source, a.Source)
		})
		deciding = slices.DeleteFunc(slices.Clone(deciding), func(rule registry.MirrorRule) bool { return rule.Source != deciding[0].Source })
		if !slices.Equal(deciding.Locations(ref), places) {
			r.Fatalf("a shorter source counts: %v", places)
		}
		blocked := slices.ContainsFunc(deciding, func(rule registry.MirrorRule) bool { return rule.NeverContactSource })
		if at := slices.Index(places, ref); blocked && at >= 0 || !blocked && at != len(places)-1 {
			r.Fatalf("blocked: %t, places: %v", blocked, places)
		}
		for i, place := range places {
			if place.Tag != ref.Tag || place.Digest != ref.Digest || slices.Index(places, place) != i {
				r.Fatalf("%v is another image, or is tried twice", place)
			}
		}
	})
}

func TestCredentialsAreTheLongestParentsAndNeverAnotherHosts(t *testing.T) {
	Property(t, func(r *rapid.T) {
		credentials := registry.Credentials{}
		ref, want := Must(registry.ParseRef(prefixes.Draw(r, "image")+"/a:1"))(t), ""
		for _, key := range rapid.SliceOfN(prefixes, 0, 10).Draw(r, "keys") {
			credentials[key] = registry.Credential{}
			if strings.HasPrefix(ref.Name()+"/", key+"/") && len(key) > len(want) {
				want = key
			}
		}
		if got, _ := credentials.Find(ref); got != want {
			r.Fatalf("for %s got %q, want %q", ref, got, want)
		}
	})
}

func TestPullSecrets(t *testing.T) {
	const file = `{"auths": {
		"https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="}, "https://s.io/path/": {"username": "u", "password": "p"},
		"t.io": {"auth": "bm9jb2xvbg"}, "*.io": {"identitytoken": "i"}}}`
	credentials := Must(registry.ParseCredentials([]byte("\ufeff" + file)))(t)
	for image, want := range map[string]registry.Credential{
		"docker.io/library/a:1": {Username: "hub", Password: "a:b"}, "s.io/other:1": {Username: "u", Password: "p"}, "t.io/a:1": {}, "u.io/a:1": {},
	} {
		key, _ := credentials.Find(Must(registry.ParseRef(image))(t))
		if diff := cmp.Diff(want, credentials[key]); diff != "" {
			t.Errorf("%s: %s", image, diff)
		}
	}
	_, err := registry.ParseCredentials([]byte("{\"auths\": {\"a.io\": {},\n\"a.io\": {}}}"))
	ErrorContains(t, err, "line 2", "repeated")
}

func FuzzPullSecret(f *testing.F) {
	f.Add([]byte(PullSecret("s.io/a", "user", "password")))
	f.Add([]byte(`{"auths": {"https://s.io/v1/": {"identitytoken": "x"}, "": null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		credentials, err := registry.ParseCredentials(data)
		if key, ok := credentials.Find(registry.Ref{Host: "s.io", Repository: "a/b"}); ok && (err != nil || !strings.Contains(key, "s.io")) {
			t.Errorf("the entry %q would be sent to s.io (error %v)", key, err)
		}
	})
}

func FuzzReference(f *testing.F) {
	for _, seed := range []string{"s.io/a:1", "[::1]:5000/a/b" + digest, "localhost/a:1" + digest, "oci:/tmp/a:1", "a:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := registry.ParseRef(text); err == nil && ref.Layout == "" && ref.String() != text {
			t.Errorf("%q was read as %q", text, ref)
		}
	})
}
