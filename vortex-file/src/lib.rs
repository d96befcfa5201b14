//! Read and write Vortex files
