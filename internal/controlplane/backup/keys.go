package backup

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"filippo.io/age"
)

// DefaultRecipients are the public keys to which a management side encrypts the backups that name none.
type DefaultRecipients struct {
	Keys []string `json:"keys,omitempty"`
	// Given says that an administrator named them, so no command adds its user's own.
	Given bool `json:"given,omitempty"`
}

// ParseRecipients reads age's public keys. No error quotes one, since it may be a private key.
func ParseRecipients(keys []string) (recipients []age.Recipient, err error) {
	for _, key := range keys {
		parsed, err := age.ParseRecipients(strings.NewReader(key))
		if err != nil {
			return nil, errors.New("not a public key of age, which begins with age1\n" +
				"  `age-keygen -y FILE` prints that of an identity")
		}
		recipients = append(recipients, parsed...)
	}
	if len(recipients) > 1 {
		if _, err := age.Encrypt(io.Discard, recipients...); err != nil {
			return nil, fmt.Errorf("%w\n  name keys of one kind", err)
		}
	}
	return recipients, nil
}

// padding is what a key gains when it is pasted.
var padding = regexp.MustCompile(`(?m)^[ \t]+|[ \t\r]+$`)

const fileKeyPrefix = "HANGAR-FILE-KEY-"

// ParseIdentities reads a file of age's private keys or what FileKey returned, or none from no file.
func ParseIdentities(file []byte) ([]age.Identity, error) {
	if file == nil {
		return nil, nil
	}
	if text, ok := strings.CutPrefix(strings.TrimSpace(string(file)), fileKeyPrefix); ok {
		if key, err := hex.DecodeString(text); err == nil {
			return []age.Identity{age.NewInjectedFileKeyIdentity(key)}, nil
		}
	}
	identities, err := age.ParseIdentities(bytes.NewReader(padding.ReplaceAll(file, nil)))
	if err != nil {
		return nil, errors.New("not an identity of age, which has a line that begins with AGE-SECRET-KEY-\n" +
			"  give the file that age-keygen wrote")
	}
	return identities, nil
}

// FileKey returns an identity that opens this encrypted archive and no other. A restore hands that to the management
// side, since the private key may open the backups of every cluster there.
func FileKey(archive io.Reader, identities []age.Identity) ([]byte, error) {
	content := bufio.NewReaderSize(archive, maxSummary)
	if _, err := readSummary(content); err != nil {
		return nil, err
	}
	header, err := age.ExtractHeader(content)
	if err != nil {
		return nil, err
	}
	key, err := age.DecryptHeader(header, identities...)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "%s%X", fileKeyPrefix, key), nil
}
