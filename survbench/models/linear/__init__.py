"""Cox, penalised Cox and accelerated failure time models."""
