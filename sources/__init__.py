"""Where bytes come from: growing files, pipes and archives; finding logs; Slurm."""
