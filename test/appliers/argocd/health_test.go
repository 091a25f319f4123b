package argocd_test

import (
	"errors"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/appliers/stage"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const machineAnnotation = "machine.openshift.io/machine"

func TestHealthChecks(t *testing.T) {
	a := start(t, "aws")
	workerPool := func(t *testing.T, name string) string {
		return stage.Edit(t, stage.Example(t, "workerpools/general.yaml"),
			"name: general", "name: "+name, "replicas: 3", "replicas: 1")
	}

	t.Run("a later wave waits for nodes", func(t *testing.T) {
		for _, tc := range []struct{ kind, name, file, machines string }{
			{"MachineSet", "set-wave", stage.TokenSet(t, "aws", "set-wave"), "set-wave"},
			{"WorkerPool", "pool-wave", workerPool(t, "pool-wave"), harness.InfraName + "-pool-wave"},
		} {
			release := a.HoldNewNodes(t, tc.machines)
			later := stage.Edit(t, stage.Config(t, tc.name),
				"  labels:", "  annotations: {argocd.argoproj.io/sync-wave: \"1\"}\n  labels:")
			app := a.deliver(t, tc.name, mode{}, gitserver.Files{"nodes.yaml": tc.file, "later.yaml": later})
			harness.Eventually(t, "the Node that is not Ready", func() error {
				for _, node := range harness.List(t, a.Sandbox, &corev1.NodeList{}).Items {
					if strings.Contains(node.Annotations[machineAnnotation], "/"+tc.machines) {
						return nil
					}
				}
				return errors.New("none has joined")
			})
			if health := app.refresh().health(tc.kind, tc.name); health != "Progressing" {
				t.Errorf("the %s is %s, want Progressing", tc.kind, health)
			}
			app.awaitWave(tc.kind, tc.name)
			err := a.Client.Get(t.Context(), client.ObjectKey{Name: tc.name}, &mcfgv1.MachineConfig{})
			if !apierrors.IsNotFound(err) {
				t.Errorf("the wave after the %s did not wait: %v", tc.kind, err)
			}
			release()
			app.awaitSynced("Healthy")
		}
	})

	t.Run("a WorkerPool with a Failed Machine is Degraded", func(t *testing.T) {
		defer a.FailNewMachines(t, harness.InfraName+"-failing")()
		a.deliver(t, "failing", mode{}, gitserver.Files{"pool.yaml": workerPool(t, "failing")}).awaitSynced("Degraded")
	})

	t.Run("a held WorkerPool is Suspended", func(t *testing.T) {
		files := gitserver.Files{
			"pool.yaml":   workerPool(t, "held-pool"),
			"policy.yaml": stage.Edit(t, stage.Policy("held-pool"), "pools:", "workerPools:"),
		}
		app := a.deliver(t, "held", mode{}, files)
		app.awaitSynced("Healthy")
		files["pool.yaml"] += "  instanceType: m6i.2xlarge\n"
		app.push(files)
		app.rests("Suspended")
		a.Run(t, "approve", "workerpool/held-pool").Expect(t, 0)
		app.awaitSynced("Healthy")
	})

	t.Run("an invalid policy is Degraded", func(t *testing.T) {
		policy := stage.Edit(t, stage.Policy("invalid"), `to: "2021-01-04"`,
			`to: "2021-01-04", timeZone: Europe/Nowhere`)
		app := a.deliver(t, "invalid", mode{}, gitserver.Files{"policy.yaml": policy})
		app.awaitHealth("RolloutPolicy", "invalid", "Degraded")
	})

	t.Run("a first sync is guarded, and a failed canary does not keep out its fix", func(t *testing.T) {
		const pool = `{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: ` +
			`{name: worker}}`
		files := gitserver.Files{
			"policy.yaml": stage.Policy("worker"), "pool.yaml": pool, "config.yaml": stage.Config(t, "worker"),
		}
		app := a.deliver(t, "first", mode{}, files)
		app.awaitSynced("Suspended")
		a.AwaitPool(t, "worker", v1alpha1.RolloutAwaitingApproval, 0)
		a.FailUpdates(t, a.WorkersInRolloutOrder(t)[0].Name, "units")
		a.Run(t, "approve", "pool/worker").Expect(t, 0)
		app.awaitHealth("MachineConfigPool", "worker", "Degraded")
		a.AwaitPool(t, "worker", v1alpha1.RolloutCanaryFailed, 1)

		files["config.yaml"] = stage.Edit(t, files["config.yaml"], "\nspec:\n", "\nspec:\n  kernelArguments: [quiet]\n")
		app.push(files)
		app.awaitSynced("Degraded")
		a.AwaitPool(t, "worker", v1alpha1.RolloutAwaitingApproval, 0)
	})
}
