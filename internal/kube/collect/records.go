package collect

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strings"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

var (
	eventKinds = map[string]string{
		evidence.EventTargeted: "MachineConfigPool", evidence.EventCompleted: "MachineConfigPool",
		evidence.EventCordon: "Node",
		evidence.EventReboot: "Node", evidence.EventDone: "Node", evidence.EventBooted: "Node",
	}
	configName = regexp.MustCompile(`\brendered-[a-z0-9.-]+-[0-9a-f]{32}\b`)
)

// events reads the events in the MCO's namespace, and in default, where kubelets and older releases write them.
func (r *Reader) events(ctx context.Context, state *cluster.State) error {
	if len(state.MachineConfigPools) == 0 {
		return nil
	}
	for _, namespace := range []string{cluster.MachineConfigNamespace, metav1.NamespaceDefault} {
		if err := list(ctx, r, "events in namespace "+namespace, &corev1.EventList{}, r.event,
			client.InNamespace(namespace)); err != nil {
			return err
		}
	}
	slices.SortStableFunc(r.evidence.Events, func(a, b evidence.Event) int { return a.Time.Compare(b.Time) })
	return nil
}

func (r *Reader) event(e *corev1.Event) error {
	reason := strings.TrimSuffix(e.Reason, "AndOSImage") // Pools that build their own image add this suffix.
	if kind := eventKinds[reason]; kind == "" || kind != e.InvolvedObject.Kind || e.LastTimestamp.IsZero() {
		return nil
	}
	event := evidence.Event{
		Reason: reason, Name: e.InvolvedObject.Name, Time: e.LastTimestamp.UTC(),
		Config: configName.FindString(e.Message),
	}
	r.evidence.Events = append(r.evidence.Events, event)
	// A repeated event also counts at its first time, unless it was combined from different messages.
	if !e.FirstTimestamp.IsZero() && e.FirstTimestamp.Before(&e.LastTimestamp) &&
		!strings.HasPrefix(e.Message, "(combined from") {
		event.Time = e.FirstTimestamp.UTC()
		r.evidence.Events = append(r.evidence.Events, event)
	}
	return nil
}

// drains reads the errors of failing drains from MachineConfigNodes. From OpenShift 4.19 they name the pods.
func (r *Reader) drains(ctx context.Context, state *cluster.State) error {
	draining := func(node corev1.Node) bool {
		return strings.HasPrefix(node.Annotations["machineconfiguration.openshift.io/desiredDrain"], "drain-")
	}
	if !slices.ContainsFunc(state.Nodes, draining) {
		return nil
	}
	return list(ctx, r, "machineconfignodes.machineconfiguration.openshift.io", &mcfgv1.MachineConfigNodeList{},
		func(node *mcfgv1.MachineConfigNode) error {
			if c := meta.FindStatusCondition(node.Status.Conditions, evidence.DrainFailure); c != nil &&
				c.Status != metav1.ConditionTrue && strings.HasPrefix(c.Message, "Error: ") {
				r.report("Node", node.Name, evidence.DrainFailure, c.Message)
			}
			return nil
		})
}

func (r *Reader) requests(ctx context.Context, state *cluster.State) error {
	if !slices.ContainsFunc(state.Machines, func(m machinev1beta1.Machine) bool { return m.Status.NodeRef == nil }) {
		return nil
	}
	resource := "certificatesigningrequests.certificates.k8s.io"
	return list(ctx, r, resource, &certificatesv1.CertificateSigningRequestList{},
		func(csr *certificatesv1.CertificateSigningRequest) error {
			block, _ := pem.Decode(csr.Spec.Request)
			if len(csr.Status.Conditions) > 0 || block == nil ||
				csr.Spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName {
				return nil
			}
			if request, err := x509.ParseCertificateRequest(block.Bytes); err == nil &&
				strings.HasPrefix(request.Subject.CommonName, "system:node:") {
				r.evidence.Requests = append(r.evidence.Requests, evidence.Request{
					Name: csr.Name, Node: strings.TrimPrefix(request.Subject.CommonName, "system:node:"),
				})
			}
			return nil
		})
}

// list visits objects a page at a time, without recording them as evidence.
func list[P client.Object](
	ctx context.Context, r *Reader, what string, empty client.ObjectList, visit func(P) error,
	options ...client.ListOption,
) error {
	_, err := kube.EachItem(ctx, r.Reader, empty, visit, options...)
	return r.handleReadError(err, "list "+what)
}

// handleReadError records a Forbidden or server error and returns nil, as evidence is optional. It also ignores a
// missing object or kind.
func (r *Reader) handleReadError(err error, read string) error {
	switch {
	case err == nil:
	case apierrors.IsForbidden(err):
		if !slices.Contains(r.evidence.Unread, read) {
			r.evidence.Unread = append(r.evidence.Unread, read)
		}
	case apierrors.IsInternalError(err), apierrors.IsStoreReadError(err), apierrors.IsServiceUnavailable(err),
		apierrors.IsTimeout(err), apierrors.IsTooManyRequests(err):
		if !slices.Contains(r.evidence.Failed, read) {
			r.evidence.Failed = append(r.evidence.Failed, read)
		}
	case !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		return fmt.Errorf("cannot %s: %w", read, err)
	}
	return nil
}
