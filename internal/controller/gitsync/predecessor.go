package gitsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
)

const predecessorName = "openshift-provision-manager"

// Predecessor returns the administrator's next step while openshift-provision-manager runs in the namespace of the
// configurations. Only there does it read them. No authorization check is needed: whoever can create a Deployment there
// can already act as any of their service accounts.
func (s *Settings) Predecessor(ctx context.Context, r client.Reader, env feature.Env) (string, error) {
	var deployments appsv1.DeploymentList
	if err := r.List(ctx, &deployments, client.InNamespace(s.WatchedNamespace(env))); err != nil {
		return "", fmt.Errorf("looking for %s: %w; bind the role edit to the operator's account in namespace %s",
			predecessorName, err, s.WatchedNamespace(env))
	}
	for _, d := range deployments.Items {
		running := ptr.Deref(d.Spec.Replicas, 1) > 0 || d.Status.Replicas > 0
		if running && slices.ContainsFunc(d.Spec.Template.Spec.Containers, isPredecessor) {
			return fmt.Sprintf("%s is running; to hand over to daytwo: oc scale deployment %s -n %s --replicas=0",
				predecessorName, d.Name, d.Namespace), nil
		}
	}
	return "", nil
}

// isPredecessor recognizes the container by its image, or by RUNNER_IMAGE if the image is mirrored under another name.
func isPredecessor(c corev1.Container) bool {
	if len(c.Args) > 0 && c.Args[0] == "operator" {
		return false // daytwo itself, put into the old Deployment
	}
	return strings.Contains(c.Image, predecessorName) || slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
		return v.Name == "RUNNER_IMAGE" && strings.Contains(v.Value, "provision")
	})
}
