package system

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/hangar-project/hangar/internal/controlplane/backup"

	. "github.com/hangar-project/hangar/test/framework"
)

// An S3 is SeaweedFS on loopback, with one bucket.
type S3 struct {
	// Bucket is its URL, and ends in "/".
	Bucket string
	Access backup.Access
}

// StartS3 starts one that ends with the test.
func StartS3(t testing.TB) S3 {
	t.Helper()
	id, secret, dir := rand.Text(), rand.Text(), t.TempDir()
	address := fmt.Sprint("127.0.0.1:", FreePort(t))
	config := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, id, secret)
	args := []string{"server", "-ip=127.0.0.1", "-dir=" + dir, "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=40", "-volume.minFreeSpace=10MiB",
		"-s3", "-s3.port=" + strings.TrimPrefix(address, "127.0.0.1:"), "-s3.port.iceberg=0", "-s3.config=" + WriteFile(t, "s3.json", config)}
	for _, port := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, fmt.Sprintf("-%s=%d", port, FreePort(t)))
	}
	server := exec.CommandContext(t.Context(), Program(t, "weed"), args...)
	server.Dir, server.Env = dir, []string{"HOME=" + dir}
	Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	s := S3{"s3://backups/", backup.Access{backup.AccessKeyID: []byte(id), backup.SecretAccessKey: []byte(secret), backup.Endpoint: []byte("http://" + address)}}
	client := Must(minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), MaxRetries: 1}))(t)
	Eventually(t, func() error { return client.MakeBucket(t.Context(), "backups", minio.MakeBucketOptions{}) })
	// The volume server is the last to be ready.
	Eventually(t, func() error {
		_, err := client.PutObject(t.Context(), "backups", "README", strings.NewReader("not a backup"), 12, minio.PutObjectOptions{})
		return err
	})
	return s
}

// Env has its credentials as AWS's tools read them.
func (s S3) Env() (env []string) {
	for key, value := range s.Access {
		env = append(env, key+"="+string(value))
	}
	return env
}

// Entries are those of its Secret, as keys and values in turn.
func (s S3) Entries() (entries []string) {
	for key, value := range s.Access {
		entries = append(entries, key, string(value))
	}
	return entries
}
