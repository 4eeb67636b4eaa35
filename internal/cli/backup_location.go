package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/references"
)

// locationFlags say how a backup's location is reached.
type locationFlags struct {
	credentials string
}

func (f *locationFlags) addLocationFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.credentials, "credentials", "",
		"the `Secret` with credentials for S3 (default: AWS_ACCESS_KEY_ID and the other variables of AWS's tools)")
}

// absoluteLocation makes a path absolute, and ends that of a directory in "/".
func absoluteLocation(flag, text string) (string, error) {
	if text == "" {
		return "", misuse("%s: name a file, a directory or s3://BUCKET/KEY", flag)
	}
	if !strings.Contains(text, "://") {
		info, err := os.Stat(text)
		dir := strings.HasSuffix(text, "/") || err == nil && info.IsDir()
		if text, err = filepath.Abs(text); err != nil {
			return "", err
		}
		if dir {
			text = strings.TrimSuffix(text, "/") + "/"
		}
	}
	if _, err := backup.Parse(text, nil); err != nil {
		return "", misuse("%s: %w", flag, err)
	}
	return text, nil
}

func isS3(place string) bool { return strings.HasPrefix(place, "s3://") }

// accessFromEnvironment is nil if that holds no credentials.
func accessFromEnvironment() (backup.Access, error) {
	if os.Getenv(backup.AccessKeyID) == "" {
		return nil, nil
	}
	access := backup.Access{}
	for key, value := range map[string]string{
		backup.AccessKeyID:     os.Getenv(backup.AccessKeyID),
		backup.SecretAccessKey: os.Getenv(backup.SecretAccessKey),
		backup.SessionToken:    os.Getenv(backup.SessionToken),
		backup.Endpoint:        cmp.Or(os.Getenv(backup.Endpoint+"_S3"), os.Getenv(backup.Endpoint)),
		backup.Region:          cmp.Or(os.Getenv(backup.Region), os.Getenv("AWS_DEFAULT_REGION")),
	} {
		if value != "" {
			access[key] = []byte(value)
		}
	}
	if err := withFile("AWS_CA_BUNDLE", os.Getenv("AWS_CA_BUNDLE"), func(data []byte) error {
		access[backup.CABundle] = data
		return nil
	}); err != nil {
		return nil, err
	}
	if err := access.Check(); err != nil {
		return nil, fmt.Errorf("the environment: %w", err)
	}
	return access, nil
}

// open returns a place for this command itself to read, and what it took to reach it. Only --credentials needs a
// management side.
func (f *locationFlags) open(
	ctx context.Context, t *target, name string,
) (place backup.Place, access backup.Access, err error) {
	if f.credentials != "" {
		var m *management
		if m, err = t.connect(ctx); err == nil {
			access, err = references.ReadSecret(ctx, references.LookupIn(m, t.namespace), "--credentials",
				&corev1.LocalObjectReference{Name: f.credentials}, references.CheckAccess)
		}
	} else if isS3(name) {
		access, err = accessFromEnvironment()
	}
	if err != nil {
		return place, nil, err
	}
	place, err = backup.Parse(name, access)
	return place, access, err
}
