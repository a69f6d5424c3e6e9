"""scikit-learn estimators, and the methods that the papers compare with."""
