package backup

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A Place is where one archive lies or, if it ends in "/", a directory of them.
type Place struct {
	// scheme is "" for a path. host is a bucket, or a whole https URL.
	scheme, host, path string
	access             Access
}

// Access is what it takes to reach a place that is not a path. Its keys are those of the Secret that users give.
type Access map[string][]byte

// The keys of an Access. All but the last are also the variables that AWS's tools read.
const (
	AccessKeyID     = "AWS_ACCESS_KEY_ID"
	SecretAccessKey = "AWS_SECRET_ACCESS_KEY"
	SessionToken    = "AWS_SESSION_TOKEN"
	Endpoint        = "AWS_ENDPOINT_URL"
	Region          = "AWS_REGION"
	CABundle        = v1beta1.CABundleKey
)

// A medium holds archives by name.
type medium interface {
	// put makes an archive appear only once it is whole.
	put(ctx context.Context, name string, content io.Reader) error
	// open gives an error that matches fs.ErrNotExist if there is no such archive.
	open(ctx context.Context, name string) (content io.ReadCloser, size int64, err error)
	list(ctx context.Context, directory string) (names []string, err error)
	remove(ctx context.Context, name string) error
}

// The schemes of places. A transfer is a file on its way between the command line and an operator's pod.
const (
	s3Scheme       = "s3://"
	webScheme      = "https://"
	transferScheme = "transfer:"
)

var transferName = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// Parse reads s3://BUCKET/KEY, an https URL, or an absolute path.
func Parse(text string, access Access) (Place, error) {
	if rest, ok := strings.CutPrefix(text, s3Scheme); ok {
		bucket, key, _ := strings.Cut(rest, "/")
		if s3utils.CheckValidBucketName(bucket) != nil {
			return Place{}, errors.New("it does not begin with the name of a bucket\n  write it as in s3://my-bucket/backups/")
		}
		return Place{scheme: s3Scheme, host: bucket, path: key, access: access}, nil
	}
	if u, err := url.Parse(text); err == nil && strings.HasPrefix(text, webScheme) && u.Host != "" {
		return Place{scheme: webScheme, host: text, access: access}, nil
	}
	if name, ok := strings.CutPrefix(text, transferScheme); ok && transferName.MatchString(name) {
		return Place{scheme: transferScheme, path: name}, nil
	}
	if filepath.IsAbs(text) {
		return Place{path: text}, nil
	}
	return Place{}, fmt.Errorf("%q is not a place for a backup\n  write s3://BUCKET/KEY, or an absolute path", Redact(text))
}

// Redact leaves out the parts of a URL that may be a credential.
func Redact(text string) string {
	u, err := url.Parse(text)
	if !strings.HasPrefix(text, "http") {
		return text
	}
	if err != nil {
		return "http..."
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// NewTransfer returns a place in the operator's own scratch space, whose name nobody can guess.
func NewTransfer() Place { return Place{scheme: transferScheme, path: rand.Text()} }

func (p Place) String() string {
	switch p.scheme {
	case s3Scheme:
		return s3Scheme + p.host + "/" + p.path
	case webScheme:
		return Redact(p.host)
	}
	return p.scheme + p.path
}

// IsPath reports whether it lies on the disk of whoever opens it.
func (p Place) IsPath() bool { return p.scheme == "" }

// IsTransfer reports whether it is one of NewTransfer's.
func (p Place) IsTransfer() bool { return p.scheme == transferScheme }

// IsWeb reports whether it is an https URL, which can only be read.
func (p Place) IsWeb() bool { return p.scheme == webScheme }

// IsDirectory reports whether it holds many archives.
func (p Place) IsDirectory() bool {
	return !p.IsWeb() && (p.path == "" || strings.HasSuffix(p.path, "/"))
}

// Suffix ends the names that Hangar gives to archives, and TimeLayout is that of the time in them.
const (
	Suffix     = ".hangar"
	TimeLayout = "20060102-150405"
)

// Exists is the error for a place that is taken.
func Exists(p Place) error {
	return fmt.Errorf("%s exists, and Hangar overwrites nothing\n  choose another name, or a directory, which ends in /", p)
}

// Named is the place itself or, in a directory, the archive with that name.
func (p Place) Named(name string) Place {
	if p.IsDirectory() {
		p.path += name + Suffix
	}
	return p
}

func (p Place) medium() (medium, error) {
	switch p.scheme {
	case s3Scheme:
		return newBucket(p.host, p.access)
	case webScheme:
		return newWeb(p.host, p.access)
	case transferScheme:
		return transfers(), nil
	}
	return disk(""), nil
}

func (p Place) do(act func(medium) error) error {
	m, err := p.medium()
	if err == nil {
		err = act(m)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	return nil
}

// Put stores what write writes. It appears only if write succeeds.
func (p Place) Put(ctx context.Context, write func(io.Writer) error) error {
	return p.do(func(m medium) error {
		var cause error
		content, stop := pipe(ctx, func(to io.Writer) error {
			buffered := bufio.NewWriterSize(to, chunk)
			if cause = write(buffered); cause != nil {
				return errAbandoned // an uploader would take some errors, such as io.ErrUnexpectedEOF, for the end
			}
			return buffered.Flush()
		})
		err := m.put(ctx, p.path, content)
		stop()
		if cause != nil && !errors.Is(cause, errAbandoned) {
			return cause
		}
		return err
	})
}

var errAbandoned = errors.New("the archive is abandoned")

// Get gives what lies there to read. The error matches fs.ErrNotExist if nothing does.
func (p Place) Get(ctx context.Context, read func(io.Reader) error) (size int64, err error) {
	err = p.do(func(m medium) error {
		if p.IsDirectory() {
			return errors.New("it is a directory\n  name one backup; `hangar get backups --from DIRECTORY` lists them")
		}
		content, length, err := m.open(ctx, p.path)
		if err != nil {
			return err
		}
		size = length
		defer content.Close()
		return read(content)
	})
	return size, err
}

// Remove deletes an archive, if it is there.
func (p Place) Remove(ctx context.Context) error {
	return p.do(func(m medium) error { return m.remove(ctx, p.path) })
}

// A Stored archive is one that was found, and not checked.
type Stored struct {
	Summary
	URL  string `json:"url"`
	Size int64  `json:"size"`
}

// Describe reads the summary of what lies there.
func (p Place) Describe(ctx context.Context) (Stored, error) {
	var summary Summary
	size, err := p.Get(ctx, func(content io.Reader) (err error) {
		summary, err = ReadSummary(content)
		return err
	})
	return Stored{Summary: summary, URL: p.String(), Size: size}, err
}

// List describes the archives in a directory, oldest first, and says what is wrong with those that cannot be read.
func (p Place) List(ctx context.Context) (found []Stored, unread []error, err error) {
	names := []string{p.path}
	directory := p.IsDirectory()
	if directory {
		err = p.do(func(m medium) (err error) {
			names, err = m.list(ctx, p.path)
			return err
		})
	}
	for _, name := range names {
		p.path = name
		stored, err := p.Describe(ctx)
		otherFile := errors.Is(err, ErrForeign) || errors.Is(err, ErrEmpty)
		if err == nil {
			found = append(found, stored)
		} else if !otherFile || !directory || strings.HasSuffix(p.path, Suffix) {
			unread = append(unread, err)
		}
	}
	slices.SortStableFunc(found, func(a, b Stored) int { return a.Taken.Compare(b.Taken) })
	return found, unread, err
}
