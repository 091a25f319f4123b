package gitsync

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	approvalPath = "/sign-gitsync-approval"
	// maxQuoted bounds a commit's subject, its author, and an approver's name, in a status.
	maxQuoted = 200
)

// signApprovals returns a webhook that records the user who changes either approval annotation as the approver. It
// fails open, so that a configuration can be edited while the operator is down; the signature proves that it ran.
func signApprovals(signer feature.Signer, clock clock.PassiveClock, namespace string) http.Handler {
	return &admission.Webhook{
		Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
			var old, config corev1.ConfigMap
			if err := errors.Join(json.Unmarshal(request.OldObject.Raw, &old),
				json.Unmarshal(request.Object.Raw, &config)); err != nil {
				return admission.Allowed("")
			}
			kept := func(key string) bool { return old.Annotations[key] == config.Annotations[key] }
			switch {
			case request.Namespace != namespace || config.Annotations[gitsync.ApprovalAnnotation] == "":
				return admission.Allowed("")
			case !kept(gitsync.ApprovalAnnotation) || !kept(gitsync.ApproverAnnotation):
			case old.Labels[gitsync.ConfigLabel] == "true":
				return admission.Allowed("")
			default:
				// Without the label the webhook was not called, so anyone could have written the approver.
				delete(config.Annotations, gitsync.ApproverAnnotation)
				return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/annotations", config.Annotations))
			}
			config.UID = old.UID
			approver := gitsync.Approver{
				Version: gitsync.ApproverVersion, By: request.UserInfo.Username,
				At: clock.Now().UTC().Truncate(time.Second),
			}
			// A dry run gets no signature, or its result could be stored later as a valid approval.
			if !ptr.Deref(request.DryRun, false) {
				approver.Signature = signer.Sign(approver.SignedTexts(&config)...)
			}
			text, _ := json.Marshal(approver) // It holds only strings, a number and a time.
			config.Annotations[gitsync.ApproverAnnotation] = string(text)
			return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/annotations", config.Annotations))
		}),
	}
}

// noteApproval records an approval of the open hold in the status, before the run that consumes it. shown is the status
// that the approver could have read.
func (s *syncer) noteApproval(ctx context.Context, shown gitsync.Status) {
	approval, status := s.config.Gate.Approval, s.statusWriter.status
	if !s.active() || approval.Hold == "" || approval.Hold == status.ApprovedHold || !s.approved(ctx) {
		return
	}
	status.Approved = gitsync.Approved{
		ApprovedHold: approval.Hold, ApprovedAt: s.clock.Now().UTC().Format(time.RFC3339),
		ApprovedReason: safetext.Truncate(safetext.Line(mask.Text(approval.Reason)), 4*gitsync.MaxReason),
	}
	if shown.Hold == approval.Hold {
		status.ApprovedCommit = shown.Commit
	}
	if approver := gitsync.ApproverOf(s.object); s.signer.Verify(approver.Signature,
		approver.SignedTexts(s.object)...) {
		status.ApprovedBy = safetext.Truncate(safetext.Line(approver.By), maxQuoted)
		status.ApprovedAt = approver.At.UTC().Format(time.RFC3339)
	}
	s.statusWriter.set(status)
}

// quoted makes text safe for a status. It masks first, as truncating could leave half a password.
func quoted(text string) string { return safetext.Truncate(safetext.Line(mask.Text(text)), maxQuoted) }
