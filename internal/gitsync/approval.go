package gitsync

import (
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/guard"
)

// The annotations of a configuration that has been approved. Each holds JSON.
const (
	// ApprovalAnnotation holds a guard.Approval.
	ApprovalAnnotation = "daytwo.dev/approval"
	// ApproverAnnotation holds an Approver. The admission webhook writes it.
	ApproverAnnotation = "daytwo.dev/approver"
)

// MaxReason is how many characters the reason for an approval may have.
const MaxReason = 200

// ApproverVersion is the newest Approver that can be read, and the one that is written.
const ApproverVersion = 1

// Approver says who wrote an approval, and when. It is only a claim until its signature has been checked.
type Approver struct {
	Version   int       `json:"version"`
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Signature string    `json:"signature,omitempty"`
}

// ApproverOf returns the zero Approver if the annotation is absent or cannot be read.
func ApproverOf(config *corev1.ConfigMap) (a Approver) {
	if json.Unmarshal([]byte(config.Annotations[ApproverAnnotation]), &a) != nil || a.Version != ApproverVersion {
		return Approver{}
	}
	return a
}

// SignedTexts returns what the signature covers, so that it is not valid for another approval or configuration.
func (a Approver) SignedTexts(config *corev1.ConfigMap) []string {
	return []string{
		"ConfigMap", string(config.UID), config.Annotations[ApprovalAnnotation], a.By,
		a.At.UTC().Format(time.RFC3339Nano),
	}
}

// parseApproval returns the zero Approval if there is none, or with an error.
func parseApproval(config *corev1.ConfigMap) (a guard.Approval, err error) {
	text, approved := config.Annotations[ApprovalAnnotation]
	if approved && json.Unmarshal([]byte(text), &a) != nil {
		return guard.Approval{}, errors.New("not what daytwo approve writes; remove it")
	}
	if err := checkVersion(a.Version, guard.ApprovalVersion); err != nil {
		return guard.Approval{}, err
	}
	return a, nil
}
