package backup_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"filippo.io/age"
	"k8s.io/client-go/util/cert"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	. "github.com/hangar-project/hangar/test/framework"
)

func snapshotOf(data []byte) []byte { sum := sha256.Sum256(data); return slices.Concat(data, sum[:]) }

func contents() backup.Contents {
	return backup.Contents{
		Summary: backup.Summary{ID: "id", Namespace: "a", Cluster: "b", Taken: time.Unix(1e9, 0).UTC()},
		State:   backup.State{Keys: map[string][]byte{"key": []byte("secret\nwords")}, Revision: 7},
	}
}

// archive draws one, with the identities that open it.
func archive(t *rapid.T) (whole, snapshot []byte, identities []age.Identity) {
	snapshot = snapshotOf(bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 300).Draw(t, "data"),
		rapid.SampledFrom([]int{1, 3, 2000}).Draw(t, "times")))
	var recipients []age.Recipient
	if identity, _ := age.GenerateX25519Identity(); rapid.Bool().Draw(t, "encrypted") {
		identities = []age.Identity{identity}
		recipients = []age.Recipient{identity.Recipient()}
	}
	var written bytes.Buffer
	if err := backup.Write(&written, contents(), bytes.NewReader(snapshot), recipients); err != nil {
		t.Fatal(err)
	}
	return written.Bytes(), snapshot, identities
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	Property(t, func(t *rapid.T) {
		whole, snapshot, identities := archive(t)
		var got []byte
		read, err := backup.Read(iotest.HalfReader(bytes.NewReader(whole)), identities, func(r io.Reader) (err error) {
			got, err = io.ReadAll(r)
			return err
		})
		if err != nil || !bytes.Equal(got, snapshot) || !reflect.DeepEqual(read.State, contents().State) ||
			read.Summary.Encrypted != (identities != nil) {
			t.Fatalf("read %+v and %d of %d bytes: %v", read, len(got), len(snapshot), err)
		}
	})
}

func TestNoDamagePasses(t *testing.T) {
	Property(t, func(t *rapid.T) {
		whole, _, identities := archive(t)
		// Half of the places are counted from the end, where the checksums are.
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		if rapid.Bool().Draw(t, "from the end") {
			at = len(whole) - 1 - at
		}
		switch rapid.SampledFrom([]string{"cut", "flip", "add"}).Draw(t, "damage") {
		case "cut":
			whole = whole[:at]
		case "flip":
			whole[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		case "add":
			whole = slices.Insert(whole, at+1, 'x')
		}
		_, err := backup.Read(bytes.NewReader(whole), identities, func(r io.Reader) error {
			if err := backup.Discard(r); err != nil {
				return err
			}
			t.Fatal("the snapshot came to its end, and etcd would have taken it")
			return nil
		})
		if err == nil {
			t.Fatal("it was read")
		}
		if _, err := backup.Read(bytes.NewReader(whole), identities, backup.Skip); err == nil {
			t.Fatal("it was read without its snapshot")
		}
	})
}

func TestARenewedChecksumHidesNoChangeToAnEncryptedArchive(t *testing.T) {
	identity := Must(age.GenerateX25519Identity())(t)
	data := make([]byte, 1<<20)
	Must(rand.Read(data))(t)
	var written bytes.Buffer
	Check(t, backup.Write(&written, contents(), bytes.NewReader(snapshotOf(data)), []age.Recipient{identity.Recipient()}))
	body := written.Bytes()[:written.Len()-sha256.Size]
	Property(t, func(t *rapid.T) {
		// Before this are the summary and age's header, where a change makes it another archive, or for another key.
		at := rapid.IntRange(1000, len(body)-1).Draw(t, "at")
		altered := slices.Clone(body)
		if rapid.Bool().Draw(t, "cut") {
			altered = altered[:at]
		} else {
			altered[at]++
		}
		_, err := backup.Read(bytes.NewReader(snapshotOf(altered)), []age.Identity{identity}, backup.Discard)
		if !errors.Is(err, backup.ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAFailedDownloadIsNotCalledDamage(t *testing.T) {
	data := make([]byte, 1<<20)
	Must(rand.Read(data))(t)
	var written bytes.Buffer
	Check(t, backup.Write(&written, contents(), bytes.NewReader(snapshotOf(data)), nil))
	download := io.MultiReader(io.LimitReader(&written, 600<<10), iotest.ErrReader(errors.New("connection reset")))
	_, err := backup.Read(download, nil, backup.Discard)
	ErrorContains(t, err, "connection reset")
}

func TestAnArchiveAppearsOnlyWhole(t *testing.T) {
	dir := t.TempDir()
	directory := Must(backup.Parse(dir+"/new/", nil))(t)
	put := func(name string, snapshot []byte) error {
		return directory.Named(name).Put(t.Context(), func(w io.Writer) error {
			return backup.Write(w, contents(), bytes.NewReader(snapshot), nil)
		})
	}
	snapshot := snapshotOf([]byte(strings.Repeat(rand.Text(), 1e5)))
	Check(t, put("first", snapshot))
	ErrorContains(t, put("second", snapshot[:len(snapshot)-1]), "cut short")
	Check(t, os.WriteFile(dir+"/new/notes.txt", []byte("a note\n"), 0o600))
	Check(t, os.WriteFile(dir+"/new/empty.hangar", nil, 0o600))
	Check(t, os.WriteFile(dir+"/new/empty.txt", nil, 0o600))
	found, unread, err := directory.List(t.Context())
	files := Must(os.ReadDir(dir + "/new"))(t)
	if err != nil || len(files) != 4 || len(found) != 1 || found[0].URL != dir+"/new/first.hangar" || len(unread) != 1 {
		t.Fatalf("of %v it lists %+v, and not %v: %v", files, found, unread, err)
	}
	ErrorContains(t, unread[0], "empty.hangar: it is empty")
	if mode := Must(os.Stat(found[0].URL))(t).Mode(); mode != 0o600 {
		t.Errorf("its mode is %v", mode)
	}
}

func TestWhatIsNoArchiveIsCalledWhatItIs(t *testing.T) {
	for content, want := range map[string]string{
		"":                       "it is empty",
		"\n":                     "not one of Hangar's backups",
		"404":                    "not one of Hangar's backups",
		`{"kind":"Hang`:          "cut short",
		`{"kind":"HangarBackup"`: "cut short",
	} {
		_, err := backup.Read(strings.NewReader(content), nil, backup.Discard)
		ErrorContains(t, err, want)
		_, err = backup.ReadSummary(strings.NewReader(content))
		ErrorContains(t, err, want)
	}
}

func TestAPresignedURLIsReadAndNeverQuoted(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "Signature=right" {
			w.WriteHeader(http.StatusForbidden)
		} else if err := backup.Write(w, contents(), bytes.NewReader(snapshotOf([]byte("a"))), nil); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	trust := backup.Access{backup.CABundle: Must(cert.EncodeCertificates(server.Certificate()))(t)}
	found := Must(Must(backup.Parse(server.URL+"/a?Signature=right", trust))(t).Describe(t.Context()))(t)
	if found.URL != server.URL+"/a" || found.Cluster != "b" {
		t.Errorf("found %+v", found)
	}
	for words, access := range map[string]backup.Access{"may have expired": trust, "unknown authority": nil} {
		_, err := Must(backup.Parse(server.URL+"/a?Signature=wrong", access))(t).Describe(t.Context())
		ErrorContains(t, err, words)
		if strings.Contains(err.Error(), "wrong") {
			t.Errorf("the error quotes the signature: %v", err)
		}
	}
}
