// Package backup is the archive that holds all of a cluster, and the places where archives are kept.
//
// An archive is one line of JSON with its Summary, a body, and the SHA-256 of both. The body is
// compressed with zstd and may then be encrypted with age. It holds one line of JSON with the
// Contents, and then etcd's snapshot. So it is written and read in one pass, in constant memory.
package backup

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Format is the version of the archives that this build writes.
const Format = 1

// kind begins every archive, of whichever format.
const (
	kind    = "HangarBackup"
	opening = `{"kind":"` + kind + `"`
)

// A Summary is what anyone can read of an archive.
type Summary struct {
	Kind   string `json:"kind"`
	Format int    `json:"format"`
	// ID names the request that it was made for.
	ID        string    `json:"id"`
	Namespace string    `json:"namespace"`
	Cluster   string    `json:"cluster"`
	Taken     time.Time `json:"taken"`
	// Version is the release's.
	Version           string `json:"version"`
	KubernetesVersion string `json:"kubernetesVersion"`
	Encrypted         bool   `json:"encrypted,omitempty"`
}

// Source names the cluster that the archive is of, as NAMESPACE/NAME.
func (s Summary) Source() string { return s.Namespace + "/" + s.Cluster }

// Contents are all of a cluster apart from its snapshot.
type Contents struct {
	// Summary is repeated here, where encryption also guards it.
	Summary    Summary               `json:"summary"`
	Cluster    v1beta1.HostedCluster `json:"cluster"`
	Pools      []v1beta1.NodePool    `json:"pools,omitempty"`
	Secrets    []corev1.Secret       `json:"secrets,omitempty"`
	ConfigMaps []corev1.ConfigMap    `json:"configMaps,omitempty"`
	State      State                 `json:"state"`
}

// State is what a control plane has to be given, beside its snapshot, to be the same cluster again.
type State struct {
	// Keys are the entries of the Secret with the CAs and encryption keys.
	Keys map[string][]byte `json:"keys,omitempty"`
	// Revision is about that of the snapshot.
	Revision int64 `json:"revision,omitempty"`
	// Ports were published, by workload/port.
	Ports   map[string]int32       `json:"ports,omitempty"`
	Version *v1beta1.VersionStatus `json:"version,omitempty"`
	Payload v1beta1.PayloadStatus  `json:"payload,omitzero"`
}

// Write streams an archive. It is encrypted if there are recipients.
func Write(to io.Writer, contents Contents, snapshot io.Reader, recipients []age.Recipient) error {
	contents.Summary.Kind = kind
	contents.Summary.Format = Format
	contents.Summary.Encrypted = len(recipients) > 0
	sum := sha256.New()
	body := io.MultiWriter(to, sum)
	if err := json.NewEncoder(body).Encode(contents.Summary); err != nil {
		return err
	}
	seal := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(body, recipients...)
		if err != nil {
			return err
		}
		body, seal = encrypted, encrypted.Close
	}
	packed, err := zstd.NewWriter(body, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := json.NewEncoder(packed).Encode(contents); err != nil {
		return err
	}
	if _, err := io.Copy(packed, Checked(snapshot)); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	if err := seal(); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum(nil))
	return err
}

// The limits keep a foreign or damaged file from taking all memory.
const (
	maxSummary  = 16 << 10
	maxContents = 256 << 20
	maxWindow   = 64 << 20
)

// ErrForeign is for a file that is no archive.
var ErrForeign = errors.New("it is not one of Hangar's backups\n" +
	"  a plain snapshot of etcd goes into spec.etcd.managed.storage.restoreSnapshotURL")

// ErrEmpty is for a file with no content.
var ErrEmpty = errors.New("it is empty\n  the copy or download that made it may have failed")

// recognize tells an archive, or the beginning of one, from other files. It consumes nothing.
func recognize(from *bufio.Reader) error {
	start, err := from.Peek(len(opening))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(start) == 0:
		return ErrEmpty
	case !strings.HasPrefix(opening, string(start)):
		return ErrForeign
	}
	return nil
}

// ReadSummary reads the beginning of an archive. It checks nothing that follows.
func ReadSummary(from io.Reader) (Summary, error) {
	content := bufio.NewReaderSize(from, maxSummary)
	if err := recognize(content); err != nil {
		return Summary{}, err
	}
	return readSummary(content)
}

func readSummary(from *bufio.Reader) (s Summary, err error) {
	line, err := from.ReadSlice('\n')
	var version struct{ Format int }
	switch {
	case err != nil && !errors.Is(err, bufio.ErrBufferFull) && !errors.Is(err, io.EOF) && !errors.Is(err, ErrDamaged):
		return s, err
	case json.Unmarshal(line, &version) != nil || version.Format < 1:
		return s, ErrDamaged
	case version.Format > Format:
		return s, fmt.Errorf("it has format %d, and this hangar reads up to %d\n  use the newer hangar that wrote it",
			version.Format, Format)
	case json.Unmarshal(line, &s) != nil:
		return s, ErrDamaged
	}
	return s, nil
}

// Read opens an archive, and gives its snapshot to use. It returns no error only if all of the archive
// is as it was written. The snapshot ends in an error unless that is so.
func Read(from io.Reader, identities []age.Identity, use func(snapshot io.Reader) error) (contents Contents, err error) {
	raw := bufio.NewReaderSize(from, chunk)
	if err := recognize(raw); err != nil {
		return contents, err
	}
	whole, stop := pipe(context.Background(), func(to io.Writer) error {
		_, err := io.CopyBuffer(to, &summed{from: raw, sum: sha256.New()}, make([]byte, chunk))
		return err
	})
	defer stop()
	summary, err := readSummary(whole)
	if err != nil {
		return contents, err
	}
	// Damage explains any other failure, a wrong key included, so it is looked for first.
	defer func() {
		if _, rest := io.Copy(io.Discard, whole); rest != nil {
			err = rest
		}
	}()
	var body io.Reader = whole
	if summary.Encrypted && len(identities) == 0 {
		return contents, ErrNeedsKey
	}
	if summary.Encrypted {
		body, err = age.Decrypt(whole, identities...)
		if err != nil {
			return contents, ErrWrongKey
		}
	}
	unpacked, err := zstd.NewReader(body, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return contents, err
	}
	defer unpacked.Close()
	decoder := json.NewDecoder(io.LimitReader(unpacked, maxContents))
	if decoder.Decode(&contents) != nil || !contents.Summary.Taken.Equal(summary.Taken) {
		return contents, ErrDamaged
	}
	snapshot := io.MultiReader(decoder.Buffered(), decoded{unpacked})
	summary.Taken = contents.Summary.Taken // equal times may differ in their location
	if contents.Summary != summary {
		return contents, ErrDamaged
	}
	if _, err := io.ReadFull(snapshot, make([]byte, len("\n"))); err != nil {
		return contents, ErrDamaged
	}
	// Write has checked the snapshot's own checksum, and the archive's covers that.
	return contents, use(io.MultiReader(snapshot, drained{whole}))
}

// ReadSnapshot is Read for a plain snapshot, as `etcdctl snapshot save` writes it.
func ReadSnapshot(from io.Reader, use func(snapshot io.Reader) error) error {
	content := bufio.NewReader(from)
	err := recognize(content)
	if err == nil {
		return errors.New("it is one of Hangar's backups, and not a plain snapshot of etcd\n" +
			"  name it in spec.hangar.restoreFrom")
	}
	if !errors.Is(err, ErrForeign) {
		return err
	}
	return use(Checked(content))
}

// The errors for an encrypted archive that is read with no identity, and with those of other recipients.
var (
	ErrNeedsKey = errors.New("it is encrypted")
	ErrWrongKey = errors.New("it is encrypted to another key")
)

// decoded calls it damage when a body cannot be decrypted or unpacked. Whoever alters an archive can renew its checksum.
type decoded struct{ io.Reader }

func (d decoded) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, ErrDamaged
	}
	return n, err
}

// drained is empty, and fails if the rest of a reader does.
type drained struct{ io.Reader }

func (d drained) Read([]byte) (int, error) {
	_, err := io.Copy(io.Discard, d.Reader)
	if err != nil {
		return 0, err
	}
	return 0, io.EOF
}

// Discard is the use of a snapshot that has it decrypted and unpacked, to check it.
func Discard(snapshot io.Reader) error {
	_, err := io.Copy(io.Discard, snapshot)
	return err
}

// Skip is the use of a snapshot that has only the archive's checksum checked.
func Skip(io.Reader) error { return nil }
