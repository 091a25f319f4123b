package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/daytwo-dev/daytwo/internal/plan/explain"
	"github.com/daytwo-dev/daytwo/internal/plan/view"
)

// maxRollouts bounds memory, as each rollout has a rendered config of up to 1.5 MiB.
const maxRollouts = 200

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history pool/NAME",
		Short: "List a pool's rollouts: when, what changed, who applied it and who approved",
		Long: `List a MachineConfigPool's rollouts, the newest first, from its rendered configs and events. With daytwo's
operator installed, its record adds each node's times and who approved. It only reads.`,
		Example: "  daytwo history pool/worker --limit 3",
		Args:    cobra.ExactArgs(1),
	}
	limit := cmd.Flags().Int("limit", defaultRollouts, "how many rollouts to list")
	source := addExplainFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := explain.ParseRef(args[0])
		if err != nil || ref.Kind != explain.KindPool {
			return fmt.Errorf("%q names no MachineConfigPool; write pool/NAME, such as pool/worker", args[0])
		}
		if *limit < 1 || *limit > maxRollouts {
			return fmt.Errorf("--limit %d: choose from 1 to %d", *limit, maxRollouts)
		}
		in, err := source.read(cmd, *limit)
		if err != nil {
			return err
		}
		history, err := explain.RolloutHistory(in, ref.Name, *limit)
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return err
		case source.output.format == "json":
			return writeJSON(out, history)
		case source.output.format == "markdown":
			return view.HistoryMarkdown(out, history)
		default:
			return view.HistoryText(out, history, textOptions(out))
		}
	}
	return cmd
}
