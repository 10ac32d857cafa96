package structs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// ApplicationID numbers an external application as YARN does.
type ApplicationID struct {
	// Cluster is when the cluster was created or last restored, in milliseconds.
	Cluster int64 `codec:"cluster"`
	Number  int   `codec:"number"`
}

func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.Cluster, id.Number)
}

// Name returns the application's name among fleets and jobs.
func (id ApplicationID) Name() string { return fmt.Sprintf("app-%d-%04d", id.Cluster, id.Number) }

// AttemptID numbers one run of an application's master, from 1.
type AttemptID struct {
	Application ApplicationID `codec:"application"`
	Number      int           `codec:"number"`
}

// AttemptPrefix starts the text of an AttemptID, and so a master's secret.
const AttemptPrefix = "appattempt_"

func (id AttemptID) String() string {
	return fmt.Sprintf("%s%d_%04d_%06d", AttemptPrefix, id.Application.Cluster, id.Application.Number, id.Number)
}

// ParseAttemptID undoes String.
func ParseAttemptID(text string) (id AttemptID, ok bool) {
	_, err := fmt.Sscanf(strings.ReplaceAll(text, "_", " "), "appattempt %d %d %d", &id.Application.Cluster, &id.Application.Number, &id.Number)
	return id, err == nil && id.String() == text
}

// ContainerID numbers a container of an attempt, from 1. No leader repeats a number.
type ContainerID struct {
	Attempt AttemptID `codec:"attempt"`
	Number  int64     `codec:"number"`
}

func (id ContainerID) String() string {
	app := id.Attempt.Application
	return fmt.Sprintf("container_%d_%04d_%02d_%06d", app.Cluster, app.Number, id.Attempt.Number, id.Number)
}

// SigningKey is the cluster's secret for tokens that must outlive a leader.
type SigningKey []byte

// Secret returns the subject with its signature. An attempt's secret has the
// AttemptID as its subject, and a delegation token's has DelegationPrefix and the accessor.
func (k SigningKey) Secret(subject string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(subject))
	return subject + "." + hex.EncodeToString(mac.Sum(nil))
}

// Subject returns what a secret was made for, if this key made it.
func (k SigningKey) Subject(secret string) (subject string, ok bool) {
	subject = secret[:max(strings.LastIndexByte(secret, '.'), 0)]
	return subject, len(k) > 0 && hmac.Equal([]byte(secret), []byte(k.Secret(subject)))
}
