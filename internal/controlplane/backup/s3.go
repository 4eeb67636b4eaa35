package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// bucket holds archives in storage that speaks S3.
type bucket struct {
	client *minio.Client
	name   string
}

// partSize is all of an archive that is in memory at a time. It allows archives of 160 GB.
const partSize = 16 << 20

func (a Access) text(key string) string { return strings.TrimSpace(string(a[key])) }

// Check says what is wrong with an Access to S3. No error quotes a value.
func (a Access) Check() error {
	for _, key := range []string{AccessKeyID, SecretAccessKey} {
		if a.text(key) == "" {
			return fmt.Errorf("has no key %q\n  add that key", key)
		}
	}
	_, err := newBucket("", a)
	return err
}

// newBucket uses no credential but the one given: the operator's own identity is not a tenant's to borrow.
func newBucket(name string, a Access) (*bucket, error) {
	endpoint, err := url.Parse(cmp.Or(a.text(Endpoint), "https://s3.amazonaws.com"))
	if err != nil || !isServer(endpoint) {
		return nil, fmt.Errorf("%s is not the URL of a server\n  write it as in https://s3.example.com", Endpoint)
	}
	transport, err := a.transport()
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.NewStaticV4(a.text(AccessKeyID), a.text(SecretAccessKey), a.text(SessionToken)),
		Secure:     endpoint.Scheme == "https",
		Region:     a.text(Region),
		Transport:  transport,
		MaxRetries: 3,
	})
	return &bucket{client, name}, err
}

func isServer(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && strings.Trim(u.Path, "/") == ""
}

func (b *bucket) put(ctx context.Context, name string, content io.Reader) error {
	// A writer that was killed has left its parts. The credential need not allow looking for them.
	_ = b.client.RemoveIncompleteUpload(ctx, b.name, name)
	_, err := b.client.PutObject(ctx, b.name, name, content, -1, minio.PutObjectOptions{
		PartSize:    partSize,
		ContentType: "application/octet-stream",
		// A bucket with Object Lock refuses a part that has no checksum. Every S3 server knows this kind.
		SendContentMd5: true,
	})
	return explain(err)
}

func (b *bucket) open(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	content, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, name, minio.GetObjectOptions{})
	return content, info.Size, explain(err)
}

func (b *bucket) list(ctx context.Context, directory string) (names []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: directory, Recursive: true}) {
		if object.Err != nil {
			return nil, explain(object.Err)
		}
		if !strings.HasSuffix(object.Key, "/") {
			names = append(names, object.Key)
		}
	}
	return names, nil
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return explain(b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{}))
}

func explain(err error) error {
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.Code == minio.NoSuchBucket:
		return errors.New("there is no such bucket\n  create it, or check " + Endpoint)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the storage refuses (%s)\n  check %s and %s, and that they may list, read and write the bucket",
			answer.Code, AccessKeyID, SecretAccessKey)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the storage: %w\n  check %s; the operator has to reach it too", failed.Err, Endpoint)
	}
	return err
}
