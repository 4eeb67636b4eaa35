// Package dump packs what helps to find a fault into one archive, and keeps secrets out of it.
package dump

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// An Archive is a compressed tar of text files, all below one directory.
type Archive struct {
	dir     string
	packed  *gzip.Writer
	files   *tar.Writer
	secrets []string
	missing []string
	err     error
}

// New begins one.
func New(to io.Writer, dir string) *Archive {
	packed := gzip.NewWriter(to)
	return &Archive{dir: dir, packed: packed, files: tar.NewWriter(packed)}
}

// Redact has a value blanked in every file that is added later, also where it stands in base64.
// One of a few characters would only blank ordinary words.
func (a *Archive) Redact(secret []byte) {
	const least = 8
	if text := strings.TrimSpace(string(secret)); len(text) >= least {
		a.secrets = append(a.secrets, text, blank, base64.StdEncoding.EncodeToString(secret), blank)
	}
}

const blank = "REDACTED"

// These are secrets by their form alone: a URL's password or query, a private key, and a token.
var (
	password = regexp.MustCompile(`(://)[^/\s"]+@`)
	query    = regexp.MustCompile(`(https?://[^\s"?]+\?)[^\s"]*(?i:sig|token|key|credential|secret|password)[^\s"]*`)
	key      = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)|AGE-SECRET-KEY-[0-9A-Z-]+`)
	bearer   = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|(?i:bearer) [\w.~+/=-]{16,}`)
)

func (a *Archive) redact(text string) string {
	text = strings.NewReplacer(a.secrets...).Replace(text)
	text = query.ReplaceAllString(password.ReplaceAllString(text, "${1}"+blank+"@"), "${1}"+blank)
	return bearer.ReplaceAllString(key.ReplaceAllString(text, blank), blank)
}

// Add adds what write writes. If that fails, the archive says so: a cluster in trouble rarely has all its parts.
func (a *Archive) Add(name string, write func(io.Writer) error) {
	var content strings.Builder
	if err := write(&content); err != nil {
		a.missing = append(a.missing, name+": "+problem.OneLine(err))
		if content.Len() == 0 {
			return
		}
	}
	text := a.redact(content.String())
	if a.err == nil {
		a.err = a.files.WriteHeader(&tar.Header{
			Name:    path.Join(a.dir, name),
			Mode:    0o600,
			Size:    int64(len(text)),
			ModTime: time.Now(),
		})
	}
	if a.err == nil {
		_, a.err = io.WriteString(a.files, text)
	}
}

// AddObjects adds an object or a list as YAML, without the copy of itself that kubectl keeps in each.
func (a *Archive) AddObjects(name string, get func() (runtime.Object, error)) {
	a.Add(name, func(w io.Writer) error {
		found, err := get()
		if err != nil {
			return err
		}
		trim := func(item runtime.Object) error {
			if object, ok := item.(metav1.Object); ok {
				object.SetManagedFields(nil)
				delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
			}
			return nil
		}
		_ = trim(found)
		if meta.IsListType(found) {
			_ = meta.EachListItem(found, trim)
		}
		data, err := yaml.Marshal(found)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}

// Close ends the archive, and returns how many files could not be had. Its missing.txt says why.
func (a *Archive) Close() (missing int, err error) {
	missing = len(a.missing)
	if missing > 0 {
		a.Add("missing.txt", func(w io.Writer) error {
			_, err := fmt.Fprintln(w, strings.Join(a.missing, "\n"))
			return err
		})
	}
	return missing, cmp.Or(a.err, a.files.Close(), a.packed.Close())
}
