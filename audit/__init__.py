"""From a bundle to findings: probes, controls, tests and claims."""
