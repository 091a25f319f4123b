package status

import (
	"context"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// generatorItems shows the KubeletConfigs and ContainerRuntimeConfigs that the Machine Config Operator refuses.
// Their pools then render nothing new, and do not say so.
func generatorItems(ctx context.Context, source Source) ([]Item, error) {
	var kubelets mcfgv1.KubeletConfigList
	var runtimes mcfgv1.ContainerRuntimeConfigList
	if err := source.List(ctx, &kubelets); err != nil {
		return nil, err
	}
	var items []Item
	// Only the last condition counts. Older releases report a failure by the condition's type alone.
	judge := func(kind, name, conditionType string, status corev1.ConditionStatus, message string, since time.Time) {
		if conditionType == "Failure" || conditionType == "Accepted" && status == corev1.ConditionFalse {
			items = append(items, Item{
				Kind: kind, Name: name, Level: Problem, State: "Refused", Message: mask.Report(message), Since: since,
				Remedy: "correct or delete it, as it can hold up every change to its pools: oc describe " +
					strings.ToLower(kind) + " " + name,
			})
		}
	}
	for _, config := range kubelets.Items {
		if n := len(config.Status.Conditions); n > 0 {
			c := config.Status.Conditions[n-1]
			judge("KubeletConfig", config.Name, string(c.Type), c.Status, c.Message, c.LastTransitionTime.Time)
		}
	}
	err := source.List(ctx, &runtimes)
	for _, config := range runtimes.Items {
		if n := len(config.Status.Conditions); n > 0 {
			c := config.Status.Conditions[n-1]
			judge("ContainerRuntimeConfig", config.Name, string(c.Type), c.Status, c.Message, c.LastTransitionTime.Time)
		}
	}
	return items, err
}
