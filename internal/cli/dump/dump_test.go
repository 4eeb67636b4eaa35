package dump_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"testing"

	"github.com/hangar-project/hangar/internal/cli/dump"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestSecretsAreBlankedAndTheRestIsKept(t *testing.T) {
	_, pair := Certificate(t, "someone")
	jwt := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"someone"}`)) + ".c2ln"
	for text, want := range map[string]string{
		"proxy: http://me:p@ss@proxy.invalid:3128/a@b":      "proxy: http://REDACTED@proxy.invalid:3128/a@b",
		"url: https://a.invalid/b?X-Amz-Signature=abc next": "url: https://a.invalid/b?REDACTED next",
		`Get "https://a.invalid/api?watch=true": EOF`:       `Get "https://a.invalid/api?watch=true": EOF`,
		"a " + string(pair.Key) + "b":                       "a REDACTED\nb",
		"cut " + string(pair.Key[:80]):                      "cut REDACTED",
		"token " + jwt + " or abcdef.0123456789abcdef":      "token REDACTED or REDACTED",
		"open sesame, b3BlbiBzZXNhbWUK, short":              "REDACTED, REDACTED, short",
	} {
		var packed bytes.Buffer
		archive := dump.New(&packed, "folder")
		archive.Redact([]byte("open sesame\n"))
		archive.Redact([]byte("short"))
		archive.Add("file", func(w io.Writer) error { _, err := io.WriteString(w, text); return err })
		archive.Add("absent", func(io.Writer) error { return errors.New("no open sesame") })
		if missing := Must(archive.Close())(t); missing != 1 {
			t.Errorf("%d are missing", missing)
		}
		files := tar.NewReader(Must(gzip.NewReader(&packed))(t))
		for _, want := range []string{want, "absent: no REDACTED\n"} {
			Must(files.Next())(t)
			if got := string(Must(io.ReadAll(files))(t)); got != want {
				t.Errorf("want %q, have %q", want, got)
			}
		}
	}
}
