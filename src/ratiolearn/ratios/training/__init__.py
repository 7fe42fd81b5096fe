"""One trainer with two engines: torch for any module and device, and a fused one for the CPU."""
