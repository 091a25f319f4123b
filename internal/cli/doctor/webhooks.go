package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// probeName names the objects that are created in dry runs. They would have no effect even if they were stored.
const probeName = "daytwo-doctor"

// warnings collects the API server's warning headers.
type warnings struct {
	mu    sync.Mutex
	texts []string
}

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

// take returns the warnings since its last call.
func (w *warnings) take() (texts []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	texts, w.texts = w.texts, nil
	return texts
}

// webhooks makes the API server call each webhook, since what matters is whether the API server can reach and trust it.
func (e *checker) webhooks(ctx context.Context) []Finding {
	if lack := e.findingIfUnread(cluster.OperatorConfigs); lack != nil {
		return lack
	}
	findings := e.registrations(ctx)
	if e.started("machinesets") {
		findings = append(findings, e.probeTokens(ctx)...)
	}
	if e.started(disruptionpolicy.Feature) {
		findings = append(findings, e.probeVerdicts(ctx))
	}
	if e.started(rollout.Feature) && len(e.state.RolloutPolicies) > 0 {
		findings = append(findings, e.probeGuard(ctx))
	}
	return findings
}

func (e *checker) probeTokens(ctx context.Context) []Finding {
	if lack := e.findingIfUnread(cluster.MachineSets); lack != nil || len(e.state.MachineSets) == 0 {
		return lack
	}
	// The Machine API's own webhooks want a real provider spec.
	set := &machinev1beta1.MachineSet{Spec: *e.state.MachineSets[0].Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: machineapi.Namespace, Name: probeName,
		// With the token in the cluster ID label, a failed webhook call gives an error with its cause on every release.
		Labels: map[string]string{
			probeName: machineapi.DefaultToken, machineapi.ClusterLabel: machineapi.DefaultToken,
		},
		Annotations: map[string]string{machineapi.EnabledAnnotation: "true"},
	}}
	own := map[string]string{machineapi.ClusterLabel: e.state.Name(), machineapi.SetLabel: probeName}
	set.Spec.Replicas, set.Spec.Selector, set.Spec.Template.Labels =
		new(int32(0)), metav1.LabelSelector{MatchLabels: own}, own
	err := e.client.Create(ctx, set)
	return []Finding{probeFinding("MachineSets' tokens", set.Labels[probeName] != machineapi.DefaultToken, err)}
}

func (e *checker) probeVerdicts(ctx context.Context) Finding {
	// No pool selects it, which the webhook warns of.
	config := &mcfgv1.MachineConfig{
		ObjectMeta: metav1.ObjectMeta{Name: probeName, Labels: map[string]string{mco.RoleLabel: probeName}},
	}
	e.warnings.take()
	err := e.client.Create(ctx, config)
	answered := slices.ContainsFunc(e.warnings.take(), func(text string) bool {
		return strings.HasPrefix(text, "daytwo: ")
	})
	return probeFinding("warnings on apply", answered, err)
}

func (e *checker) probeGuard(ctx context.Context) Finding {
	approval := &v1alpha1.RolloutApproval{ObjectMeta: metav1.ObjectMeta{Name: "pool." + probeName}}
	approval.Spec.Rollout = probeName
	err := e.client.Create(ctx, approval)
	return probeFinding("the rollout guard", approval.Spec.By != "", err)
}

const lookAtPods = "oc get pods,endpointslices -n daytwo"

// A callFailure is a way in which the API server fails to call a webhook, recognized by a substring of the error.
type callFailure struct{ substring, cause, remedy string }

var callFailures = []callFailure{
	{
		"x509", "it does not trust the operator's certificate",
		"see that the service CA, or cert-manager, has filled in the caBundle and the Secret daytwo-tls",
	},
	{"no endpoints", "no replica is ready", lookAtPods},
	{"connection refused", "the connection is refused", lookAtPods},
	{"not found", "its Service is missing", "apply deploy/ again"},
	{
		"deadline exceeded", "it gets no answer in time",
		"let the control plane reach port 9443 of the operator's pods, in NetworkPolicies and firewalls",
	},
	{"", "the call fails", lookAtPods},
}

// probeFinding turns the result of a dry run into a finding. marked is set if the result shows that the webhook ran.
func probeFinding(name string, marked bool, err error) Finding {
	text := ""
	if err != nil {
		text = err.Error()
	}
	_, call, callFailed := strings.Cut(text, `failed calling webhook "`)
	called, _, _ := strings.Cut(call, `"`)
	_, denial, _ := strings.Cut(text, `admission webhook "`)
	denier, _, _ := strings.Cut(denial, `"`)
	switch {
	case callFailed && isDaytwoWebhook(called):
		way := callFailures[slices.IndexFunc(callFailures, func(f callFailure) bool {
			return strings.Contains(call, f.substring)
		})]
		return problem("%s: the API server cannot call the webhook, as %s", name, way.cause).remedy(way.remedy)
	case err == nil && marked, isDaytwoWebhook(denier):
		return ok("%s: the webhook answered a dry run", name)
	case err == nil, strings.Contains(text, "ValidatingAdmissionPolicy 'daytwo-"):
		return problem("%s: a dry run did not reach the webhook, so it is not registered or does not answer", name).
			remedy("apply deploy/ again, and see that a replica is ready and can be reached on port 9443: " +
				lookAtPods)
	case callFailed || denier != "" || strings.Contains(text, "ValidatingAdmissionPolicy"):
		return notChecked("%s: another webhook or policy stops the dry run", name).
			remedy("try a file of your own with oc apply --dry-run=server")
	}
	return failed(name+", by a dry run", err)
}

func isDaytwoWebhook(webhook string) bool { return strings.HasSuffix(webhook, ".daytwo.dev") }

// registrations checks the Service and CA bundle of every webhook that calls the operator. The webhooks of Admissions
// get no dry run, as they run users' code.
func (e *checker) registrations(ctx context.Context) []Finding {
	var mutating registrationv1.MutatingWebhookConfigurationList
	var validating registrationv1.ValidatingWebhookConfigurationList
	if err := errors.Join(e.client.List(ctx, &mutating), e.client.List(ctx, &validating)); err != nil {
		return []Finding{failed("their configurations", err)}
	}
	var findings []Finding
	count, services := 0, map[client.ObjectKey]error{}
	look := func(configuration, webhook string, c registrationv1.WebhookClientConfig) {
		if c.Service == nil || !isDaytwoWebhook(webhook) && c.Service.Namespace != e.Namespace {
			return
		}
		count++
		key := client.ObjectKey{Namespace: c.Service.Namespace, Name: c.Service.Name}
		if _, seen := services[key]; !seen {
			services[key] = e.client.Get(ctx, key, &corev1.Service{})
		}
		var f Finding
		switch err := services[key]; {
		case apierrors.IsNotFound(err):
			f = problem("%s calls the Service %s, which is missing", configuration, key).
				remedy("apply deploy/ again; after an uninstall, delete that webhook configuration")
		case len(c.CABundle) == 0:
			f = problem("%s has no caBundle", configuration).
				remedy("see that the service CA, or cert-manager, runs: oc get clusteroperator service-ca")
		case err != nil:
			f = failed("their Service", err)
		default:
			return
		}
		if !slices.ContainsFunc(findings, func(earlier Finding) bool { return earlier.Message == f.Message }) {
			findings = append(findings, f)
		}
	}
	for _, configuration := range mutating.Items {
		for _, webhook := range configuration.Webhooks {
			look("MutatingWebhookConfiguration "+configuration.Name, webhook.Name, webhook.ClientConfig)
		}
	}
	for _, configuration := range validating.Items {
		for _, webhook := range configuration.Webhooks {
			look("ValidatingWebhookConfiguration "+configuration.Name, webhook.Name, webhook.ClientConfig)
		}
	}
	if len(findings) == 0 && count > 0 {
		return []Finding{ok("%s registered, with a Service and a CA bundle", safetext.Count(count, "webhook"))}
	}
	return findings
}
