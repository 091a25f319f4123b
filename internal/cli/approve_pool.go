package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/cli/status"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// parsePoolRef parses pool/NAME or workerpool/NAME. It also accepts oc's names for a MachineConfigPool.
func parsePoolRef(text string) (rollout.Ref, error) {
	switch kind, name, _ := strings.Cut(text, "/"); strings.ToLower(kind) {
	case "pool", "mcp", "machineconfigpool":
		if name != "" {
			return rollout.PoolRef(name), nil
		}
	case "workerpool":
		if name != "" {
			return rollout.WorkerPoolRef(name), nil
		}
	}
	return "",
		fmt.Errorf("%.60q names no pool; write pool/NAME or workerpool/NAME, or the name of a Git sync configuration",
			text)
}

func (a *approveCommand) approvePool(ctx context.Context, c client.Client, ref rollout.Ref) error {
	waiting, err := a.waitingRollout(ctx, c, ref)
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	// The estimate of a rollout that was approved with --now takes no window into account.
	wasUrgent := waiting.Approval != nil && waiting.Approval.Now
	home, err := a.conn.namespace()
	if err != nil {
		return err
	}
	source := status.Source{Reader: c, Namespace: a.conn.namespaceFlag(), HomeNamespace: home}
	lines := slices.Concat(status.RolloutCommits(ctx, source, *waiting), status.RolloutCauses(*waiting),
		fileDiffs(ctx, c, ref, waiting))
	if waiting.Estimate != "" && !a.now && !wasUrgent {
		lines = append(lines, "Estimate: "+waiting.Estimate)
	}
	if waiting.State == v1alpha1.RolloutCanaryFailed || waiting.State == v1alpha1.RolloutHeld ||
		waiting.State == v1alpha1.RolloutBlocked {
		lines = append(lines, fmt.Sprintf("%s: %s", waiting.State, waiting.Message))
	}
	input, isFile := a.InOrStdin().(*os.File)
	asks := isFile && term.IsTerminal(int(input.Fd())) && a.target == "" && !a.dryRun
	if err := a.show(fmt.Sprintf("%s: %s", ref, waiting.Plan), lines, asks); err != nil {
		return err
	}
	if asks {
		if err := a.confirm(fmt.Sprintf("daytwo approve %s --target %s", ref, waiting.Target)); err != nil {
			return err
		}
	}
	approval, err := apply.Approval(ctx, c, ref.ApprovalName(), v1alpha1.RolloutApprovalSpec{
		Rollout: waiting.Rollout, Target: waiting.Target, Allows: waiting.Needs,
		RolloutConsent: v1alpha1.RolloutConsent{Now: a.now, Reason: a.reason},
	}, time.Now())
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; the ClusterRole daytwo-rollout-approver grants that", err)
	} else if err != nil {
		return fmt.Errorf("approving %s: %w", ref, err)
	}
	if a.out.format == "json" {
		return writeJSON(a.OutOrStdout(), struct {
			Waiting  *v1alpha1.GuardedPool        `json:"waiting"`
			Approval v1alpha1.RolloutApprovalSpec `json:"approval"`
		}{waiting, approval.Spec})
	}
	more := ""
	if a.now {
		more = ", in spite of windows and freezes"
	} else if wasUrgent {
		more = ", without the earlier --now: windows and freezes hold again"
	}
	return a.printApproved(waiting.Target, approval.Spec.By, more)
}

// fileDiffs describes the changed files and units as a plan does. The status has no file contents, so they are read
// from the rendered configs. A user who may not read rendered configs gets no diffs.
func fileDiffs(ctx context.Context, c client.Reader, ref rollout.Ref, waiting *v1alpha1.GuardedPool) (lines []string) {
	var pool mcfgv1.MachineConfigPool
	if ref.IsWorkerPool() || c.Get(ctx, client.ObjectKey{Name: ref.Name()}, &pool) != nil {
		return nil
	}
	var configs [2]*mco.Config
	for i, name := range []string{pool.Status.Configuration.Name, waiting.Target} {
		var rendered mcfgv1.MachineConfig
		if name == "" || c.Get(ctx, client.ObjectKey{Name: name}, &rendered) != nil {
			return nil
		}
		if configs[i], _ = mco.NewRenderer(mco.Newest).Load(&rendered); configs[i] == nil {
			return nil
		}
	}
	describer := machineconfig.NewDescriber(false)
	for _, cause := range waiting.Causes {
		// A subject that is neither a file nor a unit has no contents, so it yields no diff.
		subject := mco.Subject{Kind: mco.KindUnit, Name: cause.Subject}
		if strings.HasPrefix(cause.Subject, "/") {
			subject.Kind = mco.KindFile
		}
		details, diff := describer.Describe(subject, configs[0], configs[1])
		if diff != "" {
			details = append(details, safetext.FirstLines(safetext.Lines(diff), maxDiffLines)...)
		}
		if len(details) > 0 && cause.Subject != mco.KubeletConf {
			lines = append(lines, "In "+cause.Subject+":")
			for _, line := range details {
				lines = append(lines, "  "+line)
			}
		}
	}
	return lines
}

// maxDiffLines is how much of one file's diff an approver is shown.
const maxDiffLines = 40

func (a *approveCommand) waitingRollout(
	ctx context.Context, c client.Reader, ref rollout.Ref,
) (*v1alpha1.GuardedPool, error) {
	var policies v1alpha1.RolloutPolicyList
	if err := c.List(ctx, &policies); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	naming := rollout.PoliciesOf(policies.Items, ref)
	if len(naming) == 0 {
		return nil, errors.New("no RolloutPolicy names it, so nothing waits for an approval")
	}
	switch waiting := rollout.StatusOf(naming[0], ref); {
	case waiting == nil:
		return nil, fmt.Errorf("RolloutPolicy %s has no status for it; see whether the operator runs the feature %s",
			naming[0].Name, rollout.Feature)
	case waiting.Rollout == "" || len(waiting.Needs) == 0 && waiting.State != v1alpha1.RolloutCanaryFailed:
		return nil, fmt.Errorf("nothing waits for an approval: %s", waiting.Message)
	case a.target != "" && a.target != waiting.Target:
		return nil, fmt.Errorf("what waits is %s, not %.80q; read its plan in daytwo status first",
			waiting.Target, a.target)
	default:
		return waiting, nil
	}
}
