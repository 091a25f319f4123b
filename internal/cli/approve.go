package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// approveCommand is the flags of daytwo approve.
type approveCommand struct {
	*cobra.Command
	conn           *connection
	out            *output
	now, dryRun    bool
	target, reason string
}

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve (pool/NAME | workerpool/NAME | CONFIGURATION [COMMIT])",
		Short: "Release a rollout that a RolloutPolicy holds, or a commit that Git sync holds",
		Long: `With a pool, show what waits for it and approve exactly that: a newer target waits
again. At a terminal it asks first, unless --target is given. The policy's windows
and its canary still hold. The approval is a RolloutApproval, so the ClusterRole
daytwo-rollout-approver says who may give it. After a failed canary, approving
again has the canary judged afresh.

With a configuration, show what it holds, and ask. With the commit too, release it
without asking. That approval is an annotation, so whoever may patch the ConfigMap
may give it. It covers the one transition that is held: from the objects as they
are now to this commit, with the disruption and the removals that are shown.

The operator records who approved, as the API server names them, when, and why.`,
		Example: `  daytwo approve cluster
  daytwo approve cluster 3f9c2e1 --reason CHG-1234
  daytwo approve pool/worker
  daytwo approve pool/worker --now`,
		Args: cobra.RangeArgs(1, 2),
	}
	a := &approveCommand{Command: cmd, conn: addConnection(cmd), out: addOutput(cmd, "text", "json")}
	cmd.Flags().StringVar(&a.reason, "reason", "", "why, for the record and the event")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "show what waits, and approve nothing")
	cmd.Flags().BoolVar(&a.now, "now", false, "for a pool: override windows and freezes too, which is recorded")
	cmd.Flags().StringVar(&a.target, "target", "", "for a pool: approve only if this is the target that waits")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return a.run(args) }
	return cmd
}

func (a *approveCommand) run(args []string) error {
	ref, notAPool := parsePoolRef(args[0])
	switch {
	case strings.Contains(args[0], "/") && notAPool != nil:
		return notAPool
	case len(args) == 2 && notAPool == nil:
		return errors.New("a pool takes no second argument; name its target with --target")
	case notAPool != nil && (a.now || a.target != ""):
		return errors.New("--now and --target are for a pool, which is written pool/NAME or workerpool/NAME")
	case utf8.RuneCountInString(a.reason) > gitsync.MaxReason:
		return fmt.Errorf("--reason: it is longer than %d characters", gitsync.MaxReason)
	}
	var c client.Client
	c, err := a.conn.client()
	if err != nil {
		return err
	}
	if a.dryRun {
		c = client.NewDryRunClient(c)
	}
	if notAPool == nil {
		return a.approvePool(a.Context(), c, ref)
	}
	config, err := findConfiguration(a.Context(), c, a.conn, args[0])
	if err != nil && len(args) == 1 {
		return fmt.Errorf("%w; a pool is written pool/NAME or workerpool/NAME", err)
	} else if err != nil {
		return err
	}
	if err := a.approveCommit(a.Context(), c, config, args[1:]); err != nil {
		return fmt.Errorf("configuration %s/%s: %w", config.Namespace, config.Name, err)
	}
	return nil
}

// show prints the change that awaits approval. With -o json it prints only before a prompt, and to standard error.
func (a *approveCommand) show(title string, lines []string, asking bool) error {
	out := a.OutOrStdout()
	if a.out.format == "json" {
		if out = a.ErrOrStderr(); !asking {
			return nil
		}
	}
	text := safetext.Line(title) + "\n"
	for _, line := range lines {
		text += strings.TrimRight("  "+safetext.Line(line), " ") + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

// confirm prompts the user, and fails unless the answer is yes. instead is the command that approves without a prompt.
func (a *approveCommand) confirm(instead string) error {
	_, _ = fmt.Fprint(a.ErrOrStderr(), "Approve? [y/N] ")
	answer, err := bufio.NewReader(io.LimitReader(a.InOrStdin(), 1<<10)).ReadString('\n')
	if err != nil {
		_, _ = fmt.Fprintln(a.ErrOrStderr())
	}
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	}
	return fmt.Errorf("nothing was approved; to approve without being asked: %s", instead)
}

// printApproved prints the final line. by is the approver that the admission webhook recorded, or "" if it did not run.
func (a *approveCommand) printApproved(what, by, more string) error {
	if by != "" {
		what += " as " + by
	} else {
		_, _ = fmt.Fprintln(a.ErrOrStderr(),
			"Warning: the operator's webhook was not called, so the approval is recorded without your name.")
	}
	if a.dryRun {
		more += " (dry run)"
	}
	_, err := fmt.Fprintln(a.OutOrStdout(), safetext.Line("Approved "+what+more+"."))
	return err
}

// findConfiguration finds a Git sync configuration in the namespace of -n. Without -n it tries the context's namespace,
// and then all others.
func findConfiguration(ctx context.Context, c client.Reader, conn *connection, name string) (*corev1.ConfigMap, error) {
	namespace, err := conn.namespace()
	if err != nil {
		return nil, err
	}
	var config corev1.ConfigMap
	err = c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &config)
	if err == nil && config.Labels[gitsync.ConfigLabel] == "true" {
		return &config, nil
	}
	var all corev1.ConfigMapList
	if conn.namespaceFlag() == "" &&
		c.List(ctx, &all, client.MatchingLabels{gitsync.ConfigLabel: "true"},
			client.MatchingFields{"metadata.name": name}) == nil {
		if len(all.Items) == 1 {
			return &all.Items[0], nil
		} else if len(all.Items) > 1 {
			return nil, fmt.Errorf("%d namespaces have a configuration %s; choose one with -n", len(all.Items), name)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return nil, fmt.Errorf("namespace %s has no configuration %s; name its namespace with -n", namespace, name)
}
