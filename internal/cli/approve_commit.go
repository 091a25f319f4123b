package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/cli/status"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/guard"
)

// approveCommit approves the hold in the status that it reads. A hold that replaces it during the prompt stays held.
func (a *approveCommand) approveCommit(
	ctx context.Context, c client.Client, config *corev1.ConfigMap, commit []string,
) error {
	var stored corev1.ConfigMap
	key := client.ObjectKey{Namespace: config.Namespace, Name: gitsync.StatusName(config.Name)}
	if err := c.Get(ctx, key, &stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	held := gitsync.StatusOf(&stored)
	approval, err := held.Approve(append(commit, held.HeldID())[0])
	if err != nil {
		return err
	}
	asks := len(commit) == 0 && !a.dryRun
	if asks || a.dryRun {
		title := fmt.Sprintf("%s: %s is held for %s", config.Name, held.HeldID(),
			strings.ReplaceAll(held.HeldFor, ",", ", "))
		if err := a.show(title, status.HeldLines(held), asks); err != nil {
			return err
		}
	}
	if asks {
		if err := a.confirm(fmt.Sprintf("daytwo approve -n %s %s %s", config.Namespace, config.Name,
			held.HeldID())); err != nil {
			return err
		}
	}
	approval.Reason = a.reason
	approver, err := writeApproval(ctx, c, config, approval)
	if err != nil {
		return err
	}
	if a.out.format == "json" {
		return writeJSON(a.OutOrStdout(), struct {
			guard.Approval
			By string    `json:"by,omitempty"`
			At time.Time `json:"at,omitzero"`
		}{approval, approver.By, approver.At})
	}
	what := fmt.Sprintf("%s of %s for %s", held.HeldID(), config.Name, held.HeldFor)
	return a.printApproved(what, approver.By, ": "+strings.TrimSuffix(held.Verdict(), "."))
}

// writeApproval annotates the configuration, and returns the approver that the admission webhook recorded, if any.
func writeApproval(
	ctx context.Context, c client.Client, config *corev1.ConfigMap, approval guard.Approval,
) (gitsync.Approver, error) {
	text, err := json.Marshal(approval)
	if err != nil {
		return gitsync.Approver{}, err
	}
	// The patch removes the last approver, whether or not there was one when the configuration was read.
	before := config.DeepCopy()
	before.Annotations = map[string]string{gitsync.ApproverAnnotation: ""}
	config.Annotations = nil
	metav1.SetMetaDataAnnotation(&config.ObjectMeta, gitsync.ApprovalAnnotation, string(text))
	err = c.Patch(ctx, config, client.MergeFrom(before), client.FieldOwner("daytwo-approve"))
	return gitsync.ApproverOf(config), err
}
