package registry

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// A Ref names an image in a registry, or in an OCI layout on disk.
type Ref struct {
	// Layout is the directory of an oci: reference. Host and Repository are then empty.
	Layout           string
	Host, Repository string
	Tag, Digest      string
}

// LayoutPrefix starts a reference to an OCI layout.
const LayoutPrefix = "oci:"

const (
	hostSyntax = `(?:[a-zA-Z0-9](?:[-a-zA-Z0-9.]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?`
	pathSyntax = `(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)`
)

var (
	namePattern   = regexp.MustCompile(`^` + hostSyntax + pathSyntax + `+$`)
	tagPattern    = regexp.MustCompile(`^\w[-\w.]{0,127}$`)
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// ParseRef reads HOST/REPOSITORY with a tag or digest, or oci:DIR with or without. It supplies no
// default registry and no default tag.
func ParseRef(text string) (Ref, error) {
	r, err := ParseRepository(text)
	if err == nil && r.Layout == "" && r.Tag == "" && r.Digest == "" {
		err = fmt.Errorf("%q has no tag or digest\n  name one, as in %s:1.0.0", text, text)
	}
	return r, err
}

// ParseRepository is ParseRef, with the tag optional.
func ParseRepository(text string) (Ref, error) {
	var r Ref
	if strings.Contains(text, "://") {
		// The text may hold a password, so it is not repeated.
		return r, errors.New("an image's name has no scheme\n  write it as registry.example.com/repository:tag")
	}
	rest, isLayout := strings.CutPrefix(text, LayoutPrefix)
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && (!isLayout || strings.HasPrefix(rest[at:], "@sha256:")) {
		rest, r.Digest = rest[:at], rest[at+1:]
		if !digestPattern.MatchString(r.Digest) {
			return r, fmt.Errorf("%q is not a digest\n  after @ comes sha256: and 64 hex digits", r.Digest)
		}
	}
	if colon := strings.LastIndexByte(rest, ':'); colon > strings.LastIndexByte(rest, '/') {
		rest, r.Tag = rest[:colon], rest[colon+1:]
		if !tagPattern.MatchString(r.Tag) {
			return r, fmt.Errorf("%q has a malformed tag\n  a tag is up to 128 letters, digits, '_', '.' and '-'", text)
		}
	}
	if isLayout {
		if rest == "" {
			return r, fmt.Errorf("%q names no directory\n  write oci:DIR or oci:DIR:TAG", text)
		}
		var err error
		r.Layout, err = filepath.Abs(rest)
		return r, err
	}
	r.Host, r.Repository, _ = strings.Cut(rest, "/")
	if r.Repository == "" || !strings.ContainsAny(r.Host, ".:") && r.Host != "localhost" {
		return r, fmt.Errorf("%q does not name both a registry and a repository\n"+
			"  write it in full, as in registry.example.com/release:1.0.0", text)
	}
	if !namePattern.MatchString(rest) {
		return r, fmt.Errorf("%q is not an image's name\n"+
			"  a repository is lower-case letters and digits, with '/', '.', '_' or '-' between", text)
	}
	return r, nil
}

// Name is the reference without its tag and digest.
func (r Ref) Name() string {
	if r.Layout != "" {
		return LayoutPrefix + r.Layout
	}
	return r.Host + "/" + r.Repository
}

func (r Ref) String() string {
	text := r.Name()
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// WithDigest names another image, or pins this one, in the same repository.
func (r Ref) WithDigest(digest string) Ref {
	r.Tag, r.Digest = "", digest
	return r
}

// WithTag names a tag in the same repository.
func (r Ref) WithTag(tag string) Ref {
	r.Tag, r.Digest = tag, ""
	return r
}
